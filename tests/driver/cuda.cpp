// A CUDA driver that plays two GPUs. It has only functions of CUDA 12.0, so a call of a later one
// fails. Kernels do nothing and copies happen at once, but it keeps track of which work waits for
// which, what belongs to which context, and what would break a capture.
//
// FAKE_VERSION, FAKE_CAPABILITY and FAKE_POOLS in the environment change what it plays.
#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

using u64 = uint64_t;

enum Status {
  OK = 0,
  INVALID_VALUE = 1,
  INVALID_CONTEXT = 201,
  NO_BINARY_FOR_GPU = 209,
  INVALID_HANDLE = 400,
  NOT_FOUND = 500,
  ILLEGAL_ADDRESS = 700,
  NOT_SUPPORTED = 801,
  CAPTURE_UNSUPPORTED = 900,
  CAPTURE_INVALIDATED = 901,
  CAPTURE_ISOLATION = 905,
};

// Pieces of work, by their numbers.
using Past = std::set<int>;
using UserObject = std::function<void()>;

struct Stream {
  int gpu;
  u64 id;
  Past past;
  bool is_capturing = false;
  std::vector<UserObject> user_objects;
};

struct Context {
  int gpu, holders = 0;
  u64 id = 0;
  Stream* default_stream = nullptr;
};

struct Event {
  int gpu;
  Past past;
};

struct Block {
  size_t bytes;
  int gpu;
  bool is_pinned, is_pooled;
  // Write-combined memory has another address on a GPU.
  u64 gpu_offset;
};

struct Work {
  int gpu;
  Past past;
};

static std::recursive_mutex lock;
static Context contexts[2] = {{0}, {1}};
static std::map<u64, Block> blocks;
static std::vector<Work> works;
static Past finished;
static std::map<std::string, int> failures, calls;
static u64 last_id;
static int captures;
static bool is_capture_broken, last_started_early;
static thread_local Context* current;
static thread_local int capture_mode;

constexpr int RELAXED = 2;
constexpr unsigned WRITE_COMBINED = 4;
constexpr u64 ELSEWHERE = 1ull << 50;

static int setting(const char* name, int usual) {
  return getenv(name) ? atoi(getenv(name)) : usual;
}

static Stream* resolve(Stream* handle) {
  return u64(handle) <= 2 ? current->default_stream : handle;
}

static void learn(Past& past, const Past& more) { past.insert(more.begin(), more.end()); }

// Whether this thread may make a call that allocates, frees or waits.
static bool may_disturb(Stream* stream = nullptr) {
  const bool may = captures == 0 || capture_mode == RELAXED || (stream && stream->is_capturing);
  is_capture_broken |= !may;
  return may;
}

static int queue(Stream* handle) {
  Stream* stream = resolve(handle);
  if (stream->gpu != current->gpu) return INVALID_HANDLE;
  works.push_back({stream->gpu, stream->past});
  stream->past.insert(works.size() - 1);
  return OK;
}

static int allocate(u64* address, Block block) {
  void* start =
      mmap(nullptr, block.bytes + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  blocks[*address = u64(start)] = block;
  return OK;
}

// The addresses stay taken, so that a later use of them faults.
static int release(u64 address) {
  if (!blocks.count(address)) return INVALID_VALUE;
  mprotect((void*)address, blocks[address].bytes + 1, PROT_NONE);
  blocks.erase(address);
  return OK;
}

static const Block* block_at(u64 address) {
  auto after = blocks.upper_bound(address);
  if (after == blocks.begin()) return nullptr;
  --after;
  return address <= after->first + after->second.bytes ? &after->second : nullptr;
}

static int copy(u64 to, u64 from, size_t bytes, Stream* stream) {
  memmove((void*)(to % ELSEWHERE), (void*)(from % ELSEWHERE), bytes);
  return queue(stream);
}

// Starts a function of the driver: counts the call, and fails it if a test has asked for that.
#define ENTER                  \
  std::lock_guard guard(lock); \
  calls[__func__]++;           \
  if (auto failure = failures.extract(__func__)) return failure.mapped()
#define IN_CONTEXT \
  ENTER;           \
  if (!current || !current->holders) return INVALID_CONTEXT
#define DISTURBS(stream) \
  IN_CONTEXT;            \
  if (!may_disturb(stream)) return CAPTURE_UNSUPPORTED
// A function that a driver before 12.0 would not have.
#define SINCE_12 \
  if (setting("FAKE_VERSION", 12000) < 12000) abort()

extern "C" {

// What tests ask.

void fake_fail_once(const char* function, int status) { failures[function] = status; }
int fake_calls(const char* function) { return calls[function]; }
int fake_last_work() { return works.size() - 1; }
int fake_work_before_last(int back) { return works.size() - 1 - back; }
int fake_enter(const char* function) {
  calls[function]++;
  const auto failure = failures.extract(function);
  return failure ? failure.mapped() : OK;
}
int fake_queue(Stream* stream) { return queue(stream); }
int fake_gpu_of_last_work() { return works.back().gpu; }
int fake_current_gpu() { return current ? current->gpu : -1; }
int fake_live_blocks() { return blocks.size(); }
bool fake_follows(int later, int earlier) { return works[later].past.count(earlier); }
bool fake_host_has_seen(int work) { return finished.count(work); }
bool fake_started_early() { return last_started_early; }

// Devices and contexts.

int cuInit(unsigned) {
  ENTER;
  return OK;
}
int cuDriverGetVersion(int* version) { return *version = setting("FAKE_VERSION", 12000), OK; }
int cuGetErrorString(int, const char** text) { return *text = "a fake failure", OK; }
int cuDeviceGetCount(int* count) {
  ENTER;
  return *count = 2, OK;
}
int cuDeviceGet(int* device, int ordinal) { return *device = ordinal, OK; }
int cuDeviceGetName(char* name, int, int) { return strcpy(name, "fake"), OK; }
int cuMemGetInfo_v2(size_t* free, size_t* total) { return *free = *total = 1 << 30, OK; }

int cuDeviceGetAttribute(int* value, int attribute, int) {
  ENTER;
  const int capability = setting("FAKE_CAPABILITY", 90);
  const std::map<int, int> known = {
      {16, 4}, {75, capability / 10}, {76, capability % 10}, {115, setting("FAKE_POOLS", 1)}};
  return *value = known.at(attribute), OK;
}

int cuDevicePrimaryCtxRetain(Context** context, int gpu) {
  ENTER;
  Context& primary = *(*context = &contexts[gpu]);
  if (primary.holders++ == 0)
    primary.id = ++last_id, primary.default_stream = new Stream{gpu, ++last_id};
  return OK;
}

int cuDevicePrimaryCtxRelease_v2(int gpu) {
  ENTER;
  if (--contexts[gpu].holders > 0) return OK;
  for (const auto& [address, block] : std::map(blocks))
    if (block.gpu == gpu && !block.is_pooled) release(address);
  return OK;
}

int cuCtxGetCurrent(Context** context) { return *context = current, OK; }
int cuCtxSetCurrent(Context* context) { return current = context, OK; }
int cuCtxGetId(Context* context, u64* id) {
  SINCE_12;
  ENTER;
  return *id = context->id, OK;
}
int cuCtxSynchronize() {
  DISTURBS();
  return learn(finished, resolve(nullptr)->past), OK;
}

// Streams, events and captures.

int cuStreamCreate(Stream** stream, unsigned) {
  IN_CONTEXT;
  return *stream = new Stream{current->gpu, ++last_id}, OK;
}
int cuStreamDestroy_v2(Stream* stream) {
  ENTER;
  return delete stream, OK;
}
int cuStreamGetId(Stream* stream, u64* id) {
  SINCE_12;
  IN_CONTEXT;
  return *id = resolve(stream)->id, OK;
}
int cuStreamSynchronize(Stream* stream) {
  DISTURBS();
  return learn(finished, resolve(stream)->past), OK;
}
int cuStreamIsCapturing(Stream* stream, int* status) {
  IN_CONTEXT;
  return *status = resolve(stream)->is_capturing, OK;
}
int cuThreadExchangeStreamCaptureMode(int* mode) { return std::swap(*mode, capture_mode), OK; }
int cuStreamBeginCapture_v2(Stream* stream, int) {
  IN_CONTEXT;
  return resolve(stream)->is_capturing = true, captures++, OK;
}

int cuStreamEndCapture(Stream* stream, void** graph) {
  IN_CONTEXT;
  resolve(stream)->is_capturing = false, captures--, *graph = nullptr;
  for (const auto& destroy : std::exchange(resolve(stream)->user_objects, {})) destroy();
  return is_capture_broken ? CAPTURE_INVALIDATED : OK;
}

// A graph is the stream that captures it, and is gone when the capture ends.
static int capture_info(Stream* stream, int* status, void*, Stream** graph, void*, void*) {
  return *graph = resolve(stream), cuStreamIsCapturing(stream, status);
}
int cuUserObjectCreate(UserObject** object, void* data, void (*destroy)(void*)) {
  ENTER;
  return *object = new UserObject([=] { destroy(data); }), OK;
}
int cuGraphRetainUserObject(Stream* graph, UserObject* object) {
  ENTER;
  return graph->user_objects.push_back(*object), delete object, OK;
}

int cuStreamWaitEvent(Stream* stream, Event* event, unsigned) {
  IN_CONTEXT;
  if (resolve(stream)->is_capturing) return is_capture_broken = true, CAPTURE_ISOLATION;
  return learn(resolve(stream)->past, event->past), OK;
}

int cuEventCreate(Event** event, unsigned) {
  IN_CONTEXT;
  return *event = new Event{current->gpu}, OK;
}
int cuEventDestroy_v2(Event* event) {
  ENTER;
  return delete event, OK;
}
int cuEventSynchronize(Event* event) {
  DISTURBS();
  return learn(finished, event->past), OK;
}
int cuEventQuery(Event* event) {
  ENTER;
  return may_disturb() ? OK : CAPTURE_UNSUPPORTED;
}
int cuEventElapsedTime(float* milliseconds, Event*, Event*) { return *milliseconds = 1.5, OK; }

int cuEventRecord(Event* event, Stream* stream) {
  IN_CONTEXT;
  if (event->gpu != resolve(stream)->gpu) return INVALID_HANDLE;
  return event->past = resolve(stream)->past, OK;
}

int cuGetProcAddress_v2(const char* name, void** function, int version, u64, int*) {
  SINCE_12;
  const std::map<std::string, void*> known = {{"cuEventElapsedTime", (void*)cuEventElapsedTime},
                                              {"cuStreamGetCaptureInfo", (void*)capture_info}};
  return version > 12000 || !known.count(name) ? NOT_FOUND : (*function = known.at(name), OK);
}

// Memory.

int cuMemAlloc_v2(u64* address, size_t bytes) {
  DISTURBS();
  return allocate(address, {bytes, current->gpu});
}
int cuMemAllocManaged(u64* address, size_t bytes, unsigned) {
  return cuMemAlloc_v2(address, bytes);
}
int cuMemFree_v2(u64 address) {
  DISTURBS();
  return release(address);
}
int cuMemFreeHost(u64 address) {
  DISTURBS();
  return release(address);
}
int cuMemPoolSetAttribute(void*, int, void*) {
  ENTER;
  return OK;
}

int cuMemPoolCreate(void** pool, const void*) {
  DISTURBS();
  return *pool = pool, setting("FAKE_POOLS", 1) ? OK : NOT_SUPPORTED;
}

int cuMemAllocAsync(u64* address, size_t bytes, Stream* stream) {
  DISTURBS(resolve(stream));
  return allocate(address, {bytes, current->gpu, false, true});
}

int cuMemAllocFromPoolAsync(u64* address, size_t bytes, void*, Stream* stream) {
  ENTER;
  return cuMemAllocAsync(address, bytes, stream);
}

int cuMemFreeAsync(u64 address, Stream* stream) {
  DISTURBS(resolve(stream));
  return queue(stream), release(address);
}

int cuMemHostAlloc(u64* address, size_t bytes, unsigned flags) {
  DISTURBS();
  return allocate(address,
                  {bytes, current->gpu, true, false, flags & WRITE_COMBINED ? ELSEWHERE : 0});
}

int cuMemHostGetDevicePointer_v2(u64* on_gpu, u64 on_host, unsigned) {
  IN_CONTEXT;
  const Block* block = block_at(on_host);
  return block && block->is_pinned ? (*on_gpu = on_host + block->gpu_offset, OK) : INVALID_VALUE;
}

int cuPointerGetAttribute(int* gpu, int, u64 address) {
  ENTER;
  return block_at(address) ? (*gpu = block_at(address)->gpu, OK) : INVALID_VALUE;
}

int cuMemsetD8Async(u64 address, unsigned char byte, size_t bytes, Stream* stream) {
  IN_CONTEXT;
  return memset((void*)address, byte, bytes), queue(stream);
}

int cuMemcpyAsync(u64 to, u64 from, size_t bytes, Stream* stream) {
  IN_CONTEXT;
  return copy(to, from, bytes, stream);
}
int cuMemcpyHtoDAsync_v2(u64 to, u64 from, size_t bytes, Stream* stream) {
  IN_CONTEXT;
  return copy(to, from, bytes, stream);
}
int cuMemcpyDtoHAsync_v2(u64 to, u64 from, size_t bytes, Stream* stream) {
  IN_CONTEXT;
  return copy(to, from, bytes, stream);
}

// Kernels. Code is the name of the architecture that the fake NVRTC was asked for.

int cuLibraryLoadData(void** library, const char* code) {
  SINCE_12;
  DISTURBS();
  const int gpu = setting("FAKE_CAPABILITY", 90), built = atoi(strchr(code, '_') + 1);
  const bool is_cubin = code[0] == 's', is_for_tegra = built == 87 || built == 101;
  const bool runs =
      built == gpu || (built < gpu && !is_for_tegra && (!is_cubin || built / 10 == gpu / 10));
  return *library = library, runs ? OK : NO_BINARY_FOR_GPU;
}

int cuLibraryGetKernel(void** kernel, void*, const char*) {
  ENTER;
  return *kernel = kernel, OK;
}
int cuKernelSetAttribute(int, int, void*, int) {
  ENTER;
  return OK;
}
int cuKernelGetFunction(void** function, void*) {
  DISTURBS();
  return *function = function, OK;
}

struct LaunchConfig {
  unsigned geometry[7];
  Stream* stream;
  void* attributes;
  unsigned attribute_count;
};

// A copy's first argument starts with the addresses of its source and its destination.
int cuLaunchKernelEx(const LaunchConfig* config, void*, u64** arguments, void**) {
  IN_CONTEXT;
  for (const u64 address : {arguments[1][0], arguments[1][1]})
    if (block_at(address) && block_at(address)->gpu_offset) return ILLEGAL_ADDRESS;
  last_started_early = config->attribute_count > 0;
  return queue(config->stream);
}
}
