/* Stands in for NCCL, CUDA, HCCL and ACL. It moves no data between ranks: it notes each call, as
   the C compiler reads its arguments and structures, in a log for the calling thread. */

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local char notes[8192];
static _Thread_local int switches_until_refusal = -1;

static int note(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  size_t used = strlen(notes);
  vsnprintf(notes + used, sizeof notes - used, format, arguments);
  va_end(arguments);
  return 0;
}

void double_take_notes(char* out) { strcpy(out, notes), notes[0] = 0; }
void double_refuse_switch_after(int count) { switches_until_refusal = count; }

#define STREAM ((void*)0x57)
typedef struct { char text[128]; } Comm;
#define ON "on %s%s\n"
#define WHERE ((Comm*)comm)->text, stream == STREAM ? "" : " and a foreign stream"
static const char* place(const void* from, const void* to) { return from == to ? "in place" : "apart"; }

/* CUDA and ACL */
int cuInit(unsigned flags) { return 0; }
int cuDeviceGetCount(int* count) { return *count = 1, 0; }
int cuDeviceGet(int* device, int ordinal) { return *device = ordinal, 0; }
int cuDevicePrimaryCtxRetain(void** context, int device) { return *context = STREAM, 0; }
int cuCtxSetCurrent(void* context) { return 0; }
int cuMemAlloc_v2(void** address, size_t bytes) { return *address = malloc(bytes), 0; }
int cuMemFree_v2(void* address) { return free(address), 0; }
int cuMemcpyHtoD_v2(void* to, const void* from, size_t bytes) { return memcpy(to, from, bytes), 0; }
int cuMemcpyDtoH_v2(void* to, const void* from, size_t bytes) { return memcpy(to, from, bytes), 0; }
int cuStreamCreate(void** stream, unsigned flags) { return *stream = STREAM, 0; }
int cuStreamDestroy_v2(void* stream) { return 0; }
int cuStreamQuery(void* stream) { return 0; }
int cuStreamSynchronize(void* stream) { return 0; }
int aclInit(const char* config) { return 100002; }
const char* aclrtGetSocName(void) { return "Ascend910_9391"; }
int aclrtSetDevice(int32_t device) { return 0; }
int aclrtMalloc(void** address, size_t bytes, int policy) { return *address = malloc(bytes), 0; }
int aclrtFree(void* address) { return free(address), 0; }
int aclrtMemcpy(void* to, size_t room, const void* from, size_t bytes, int kind) {
  return bytes > room || kind < 1 || kind > 2 ? 1 : (memcpy(to, from, bytes), 0);
}
int aclrtCreateStream(void** stream) { return *stream = STREAM, 0; }
int aclrtDestroyStream(void* stream) { return 0; }
int aclrtSynchronizeStreamWithTimeout(void* stream, int32_t ms) { return ms > 0 ? 0 : 1; }

/* NCCL */
typedef struct { char bytes[128]; } NcclId;
typedef struct {
  size_t size;
  unsigned magic, version;
  int blocking, cluster, least, most;
  const char* net;
} NcclConfig;

int ncclGetVersion(int* version) { return *version = 22800, 0; }
const char* ncclGetErrorString(int status) { return "a staged failure"; }
int ncclGetUniqueId(NcclId* id) { return memset(id, 7, sizeof *id), 0; }
int ncclCommInitRankConfig(Comm** comm, int size, NcclId id, int rank, NcclConfig* c) {
  if (id.bytes[0] != 7 || id.bytes[127] != 7) return 4;
  if (c->size != sizeof *c || c->magic != 0xcafebeef || c->most != INT32_MIN || c->net) return 4;
  *comm = malloc(sizeof **comm);
  sprintf((*comm)->text, "%d/%d blocking=%d", rank, size, c->blocking);
  return 7;
}
int ncclCommGetAsyncError(void* comm, int* status) { return *status = 0; }
int ncclCommAbort(void* comm) { return free(comm), 0; }
int ncclGroupStart(void) { return note("[\n"); }
int ncclGroupEnd(void) { return note("]\n"); }
int ncclSend(void* data, size_t n, int type, int peer, void* comm, void* stream) {
  return note("send %zu type=%d peer=%d first=%g\n", n, type, peer, *(float*)data);
}
int ncclRecv(void* data, size_t n, int type, int peer, void* comm, void* stream) {
  return note("recv %zu type=%d peer=%d\n", n, type, peer);
}
int ncclBroadcast(void* from, void* to, size_t n, int type, int root, void* comm, void* stream) {
  return note("broadcast %zu type=%d root=%d " ON, n, type, root, WHERE);
}

/* These have the same form in both libraries. A count of 13 fails. */
#define SHARED(prefix)                                                                              \
  int prefix##AllReduce(void* from, void* to, size_t n, int type, int op, void* comm, void* stream) { \
    return n == 13 ? 3 : note("all_reduce %zu type=%d op=%d %s " ON, n, type, op, place(from, to), WHERE); \
  }                                                                                                 \
  int prefix##Reduce(void* from, void* to, size_t n, int type, int op, int root, void* comm, void* stream) { \
    return note("reduce %zu type=%d op=%d root=%d " ON, n, type, op, root, WHERE);                  \
  }                                                                                                 \
  int prefix##ReduceScatter(void* from, void* to, size_t n, int type, int op, void* comm, void* stream) { \
    return note("reduce_scatter %zu type=%d op=%d %s " ON, n, type, op, place(from, to), WHERE);    \
  }                                                                                                 \
  int prefix##AllGather(void* from, void* to, size_t n, int type, void* comm, void* stream) {       \
    return note("all_gather %zu type=%d %s " ON, n, type, place(from, to), WHERE);                  \
  }
SHARED(nccl)
SHARED(Hccl)

/* HCCL */
typedef struct { char bytes[4108]; } RootInfo;
typedef struct {
  size_t size;
  uint32_t magic, version;
  uint64_t reserved;
  uint32_t buffer, deterministic;
  char name[128], udi[128];
  uint32_t expansion, traffic_class, service_level;
} HcclConfig;
_Static_assert(offsetof(HcclConfig, buffer) == 24 && offsetof(HcclConfig, name) == 32, "published offsets");
_Static_assert(offsetof(HcclConfig, expansion) == 288 && offsetof(HcclConfig, service_level) == 296, "");
typedef struct { int kind; void* data; uint64_t count; int type; uint32_t peer; } Item;

const char* HcclGetErrorString(int status) { return "a staged failure"; }
uint32_t HcclGetCommConfigCapability(void) { return 4; }
int HcclGetRootInfo(RootInfo* info) { return memset(info, 9, sizeof *info), 0; }
int HcclCommInitRootInfoConfig(uint32_t size, const RootInfo* info, uint32_t rank, const HcclConfig* c, Comm** comm) {
  if (info->bytes[0] != 9 || info->bytes[4107] != 9) return 1;
  if (c->size != sizeof *c || c->magic != 0xf0f0f0f0 || c->version != 5 || c->reserved) return 1;
  *comm = malloc(sizeof **comm);
  int used = sprintf((*comm)->text, "%u/%u", rank, size);
  if (c->buffer != 0xffffffff) {
    sprintf((*comm)->text + used, " buffer=%u deterministic=%d expansion=%u class=%d level=%d", c->buffer,
            c->deterministic, c->expansion, c->traffic_class, c->service_level);
  }
  return 0;
}
int HcclCommDestroy(void* comm) { return free(comm), 0; }
int HcclGetCommName(Comm* comm, char* name) { return strcpy(name, comm->text), 0; }
int HcclBarrier(void* comm, void* stream) { return note("barrier " ON, WHERE); }
int HcclBroadcast(void* data, uint64_t n, int type, uint32_t root, void* comm, void* stream) {
  return note("broadcast %zu type=%d root=%u " ON, n, type, root, WHERE);
}
int HcclAlltoAllV(void* from, uint64_t* sent, uint64_t* sent_at, int sent_type, void* to, uint64_t* got,
                  uint64_t* got_at, int type, void* comm, void* stream) {
  return note("all_to_all %zu+%zu@%zu type=%d %zu+%zu@%zu type=%d " ON, sent[0], sent[1], sent_at[1],
              sent_type, got[0], got[1], got_at[1], type, WHERE);
}
int HcclBatchSendRecv(Item* items, uint32_t count, void* comm, void* stream) {
  for (Item* item = items; item != items + count; item++) {
    note("%s %zu type=%d peer=%u\n", item->kind ? "recv" : "send", item->count, item->type, item->peer);
  }
  return 0;
}
int HcclCommWorkingDevNicSet(Comm* comm, uint32_t* ranks, bool* backup, uint32_t count) {
  if (switches_until_refusal-- == 0) return 4;
  for (uint32_t i = 0; i < count; i++) note("switch %u backup=%d on %s\n", ranks[i], backup[i], comm->text);
  return 0;
}
