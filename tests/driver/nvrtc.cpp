// NVRTC 12.8, as far as its architectures go. What it "compiles" is the name of the architecture.
#include <algorithm>
#include <cstring>
#include <string>

static const int ARCHITECTURES[] = {50, 60, 70, 75, 80, 86, 87, 89, 90, 100, 101, 120};

struct Program {
  std::string cubin, ptx, log;
};

#define OUTPUT(name, field)                                                                     \
  int nvrtcGet##name##Size(Program* p, size_t* size) { return *size = p->field.size() + 1, 0; } \
  int nvrtcGet##name(Program* p, char* text) { return strcpy(text, p->field.c_str()), 0; }

extern "C" {
int nvrtcVersion(int* major, int* minor) { return *major = 12, *minor = 8, 0; }
int nvrtcGetNumSupportedArchs(int* count) { return *count = std::size(ARCHITECTURES), 0; }
int nvrtcGetSupportedArchs(int* all) { return memcpy(all, ARCHITECTURES, sizeof ARCHITECTURES), 0; }
int nvrtcCreateProgram(Program** program) { return *program = new Program, 0; }
int nvrtcDestroyProgram(Program** program) { return delete *program, 0; }

int nvrtcCompileProgram(Program* program, int, const char** options) {
  const std::string name = options[0] + strlen("-arch=");
  const int number = std::stoi(name.substr(name.find('_') + 1));
  if (!std::count(std::begin(ARCHITECTURES), std::end(ARCHITECTURES), number))
    return program->log = "invalid value for --gpu-architecture", 5;
  (name[0] == 's' ? program->cubin : program->ptx) = name;
  return 0;
}

OUTPUT(CUBIN, cubin)
OUTPUT(PTX, ptx)
OUTPUT(ProgramLog, log)
}
