// An NCCL whose other ranks never speak. A group is one piece of work of the fake driver, which
// also counts its calls and makes them fail.
#include <cstddef>
#include <cstring>

struct Id {
  char bytes[128];
};

static int own_rank;
static void* stream_of_group;

extern "C" {

int fake_enter(const char* function);
int fake_queue(void* stream);

int ncclCommInitRank(void** comm, int, Id, int rank) { return *comm = comm, own_rank = rank, 0; }
int ncclCommAbort(void*) { return 0; }
int ncclGroupStart() { return fake_enter(__func__); }
int ncclGroupEnd() { return fake_queue(stream_of_group), fake_enter(__func__); }

int ncclSend(const void*, size_t, int, int, void*, void* stream) {
  return stream_of_group = stream, fake_enter(__func__);
}

int ncclRecv(void*, size_t, int, int, void*, void* stream) {
  return stream_of_group = stream, fake_enter(__func__);
}

// Of 8-byte words.
int ncclAllGather(const void* own, char* all, size_t count, int, void*, void*) {
  return memcpy(all + 8 * count * own_rank, own, 8 * count), fake_enter(__func__);
}
}
