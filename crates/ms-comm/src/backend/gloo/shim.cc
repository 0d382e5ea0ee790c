// A C interface to gloo's TCP transport, as Debian ships it. No exception leaves this file.

#include <gloo/allgather.h>
#include <gloo/allreduce.h>
#include <gloo/alltoallv.h>
#include <gloo/barrier.h>
#include <gloo/broadcast.h>
#include <gloo/common/error.h>
#include <gloo/context.h>
#include <gloo/reduce.h>
#include <gloo/transport/tcp/context.h>
#include <gloo/transport/tcp/device.h>
#include <gloo/transport/tcp/pair.h>
#include <gloo/transport/tcp/unbound_buffer.h>
#include <gloo/types.h>

#include <cstdio>
#include <cstring>
#include <thread>

namespace tcp = gloo::transport::tcp;
using Milliseconds = std::chrono::milliseconds;
using Device = std::shared_ptr<gloo::transport::Device>;

namespace {

// Reaches the protected method with which gloo itself wakes a buffer's waiter.
struct Waker : tcp::UnboundBuffer {
  static void wake(const tcp::Op& op, std::exception_ptr why) {
    gloo::NonOwningPtr<tcp::UnboundBuffer> buffer(op.ubuf);
    if (buffer) (buffer.operator->()->*&Waker::signalException)(why);
  }
};

// A connection that can be cut from another thread, and whose failure never ends the process.
class Pair : public tcp::Pair {
 public:
  using tcp::Pair::Pair;

  // Before the base's destructor, while gloo's thread can still call into this class safely.
  ~Pair() override {
    std::lock_guard<std::mutex> lock(m_);
    if (state_ != CLOSED) changeState(CLOSED);
  }

  void sever(const std::string& why) {
    std::lock_guard<std::mutex> lock(m_);
    if (state_ != CLOSED && !ex_) signalException(why);
  }

  // gloo's thread throws when a write fails or a message is too long, and nothing else catches it.
  void handleEvents(int events) override {
    // gloo would spin until the lock is free. If its thread has just displaced the holder from
    // their core, that lasts a whole time slice.
    if (!std::unique_lock<std::mutex>(m_, std::try_to_lock)) {
      std::this_thread::sleep_for(std::chrono::microseconds(1));
    }
    try {
      tcp::Pair::handleEvents(events);
    } catch (const std::exception& error) {
      failure_ = error.what();
    }
    // Whoever holds the lock may be waiting for this thread; then the next event tries again.
    if (!failure_.empty()) {
      std::unique_lock<std::mutex> lock(m_, std::try_to_lock);
      if (lock && state_ != CLOSED && !ex_) signalException(failure_);
    }
  }

 protected:
  // gloo wakes the transfers that have not begun, but not those that are half done.
  void changeState(state next) noexcept override {
    tcp::Pair::changeState(next);
    if (next != CLOSED || !ex_) return;
    Waker::wake(rx_, ex_);
    for (const auto& op : tx_) Waker::wake(op, ex_);
  }

 private:
  std::string failure_;  // Only gloo's thread touches it.
};

struct Transport : tcp::Context {
  using tcp::Context::Context;

  // The pairs call back into this context while they close.
  ~Transport() override { pairs_.clear(); }

  std::unique_ptr<gloo::transport::Pair>& createPair(int peer) override {
    pairs_[peer] = std::make_unique<Pair>(this, device_.get(), peer, getTimeout());
    return pairs_[peer];
  }
};

struct Context : gloo::Context {
  Context(const Device& device, int rank, int size, Milliseconds limit) : gloo::Context(rank, size) {
    device_ = device;
    auto own = std::static_pointer_cast<tcp::Device>(device);
    transportContext_ = std::make_shared<Transport>(own, rank, size);
    // A pair waits five times its time-out to be connected.
    transportContext_->setTimeout(limit / 5 + Milliseconds(1));
    for (int peer = 0; peer < size; peer++) {
      if (peer != rank) transportContext_->createPair(peer);
    }
  }
};

using Handle = std::shared_ptr<Context>;

// Reductions go by element, and gloo takes the size of one from a template argument.
template <typename Element, typename Options>
void setBuffers(Options& options, void* input, void* output, size_t bytes) {
  if (input) options.setInput(static_cast<Element*>(input), bytes / sizeof(Element));
  options.setOutput(static_cast<Element*>(output), bytes / sizeof(Element));
}

constexpr uint8_t kTransferSlot = 0x70;

}  // namespace

extern "C" {

struct MsFailure {
  char text[512];
};

struct MsReducer {
  void (*fold)(const void* self, void* total, const void* other, size_t bytes);
  const void* self;
  size_t elementSize;
};

struct MsTransfer {
  void* data;
  size_t bytes;
  int peer;
  bool isSend;
};
}

namespace {

template <typename Work>
bool guarded(MsFailure* failure, Work work) {
  try {
    work();
    return true;
  } catch (const std::exception& error) {
    std::snprintf(failure->text, sizeof failure->text, "%s", error.what());
  } catch (...) {
    std::snprintf(failure->text, sizeof failure->text, "an unknown exception");
  }
  return false;
}

template <typename Options>
void setReduction(Options& options, void* input, void* data, size_t bytes, MsReducer reducer, int64_t ms) {
  switch (reducer.elementSize) {
    case 1: setBuffers<uint8_t>(options, input, data, bytes); break;
    case 2: setBuffers<uint16_t>(options, input, data, bytes); break;
    case 4: setBuffers<uint32_t>(options, input, data, bytes); break;
    default: setBuffers<uint64_t>(options, input, data, bytes);
  }
  options.setTimeout(Milliseconds(ms));
  options.setReduceFunction([reducer](void* total, const void* a, const void* b, size_t count) {
    const size_t bytes = count * reducer.elementSize;
    if (total == b) std::swap(a, b);
    if (total != a) std::memcpy(total, a, bytes);
    reducer.fold(reducer.self, total, b, bytes);
  });
}

}  // namespace

extern "C" {

bool ms_gloo_device(const char* address, Device** device, MsFailure* failure) {
  return guarded(failure, [&] {
    tcp::attr attributes;
    attributes.hostname = address;
    *device = new Device(tcp::CreateDevice(attributes));
  });
}

void ms_gloo_device_free(Device* device) { delete device; }

bool ms_gloo_listen(Device* device, int rank, int size, int64_t ms, Handle** handle, MsFailure* failure) {
  return guarded(failure, [&] {
    *handle = new Handle(std::make_shared<Context>(*device, rank, size, Milliseconds(ms)));
  });
}

void ms_gloo_free(Handle* handle) { delete handle; }

// `size` is the room on entry and the length on return.
bool ms_gloo_address(Handle* handle, int peer, char* bytes, size_t* size, MsFailure* failure) {
  return guarded(failure, [&] {
    const auto address = (*handle)->getPair(peer)->address().bytes();
    if (address.size() > *size) throw std::length_error("the address is too long");
    std::memcpy(bytes, address.data(), *size = address.size());
  });
}

bool ms_gloo_connect(Handle* handle, int peer, const char* bytes, size_t size, MsFailure* failure) {
  return guarded(failure, [&] { (*handle)->getPair(peer)->connect({bytes, bytes + size}); });
}

bool ms_gloo_abort(Handle* handle, MsFailure* failure) {
  return guarded(failure, [&] {
    for (int peer = 0; peer < (*handle)->size; peer++) {
      if (auto& pair = (*handle)->getPair(peer)) static_cast<Pair&>(*pair).sever("aborted");
    }
  });
}

// With no input it works in place.
bool ms_gloo_all_reduce(Handle* handle, void* input, void* data, size_t bytes, MsReducer reducer,
                        int64_t ms, MsFailure* failure) {
  return guarded(failure, [&] {
    gloo::AllreduceOptions options(*handle);
    setReduction(options, input, data, bytes, reducer, ms);
    gloo::allreduce(options);
  });
}

bool ms_gloo_reduce(Handle* handle, void* data, size_t bytes, MsReducer reducer, int root, int64_t ms,
                    MsFailure* failure) {
  return guarded(failure, [&] {
    gloo::ReduceOptions options(*handle);
    setReduction(options, nullptr, data, bytes, reducer, ms);
    options.setRoot(root);
    gloo::reduce(options);
  });
}

bool ms_gloo_broadcast(Handle* handle, uint8_t* data, size_t bytes, int root, int64_t ms,
                       MsFailure* failure) {
  return guarded(failure, [&] {
    gloo::BroadcastOptions options(*handle);
    options.setOutput(data, bytes);
    options.setRoot(root);
    options.setTimeout(Milliseconds(ms));
    gloo::broadcast(options);
  });
}

bool ms_gloo_all_gather(Handle* handle, uint8_t* input, size_t bytes, uint8_t* output, int64_t ms,
                        MsFailure* failure) {
  return guarded(failure, [&] {
    gloo::AllgatherOptions options(*handle);
    options.setInput(input, bytes);
    options.setOutput(output, bytes * (*handle)->size);
    options.setTimeout(Milliseconds(ms));
    gloo::allgather(options);
  });
}

bool ms_gloo_all_to_all(Handle* handle, uint8_t* input, const int64_t* sent, uint8_t* output,
                        const int64_t* received, int64_t ms, MsFailure* failure) {
  return guarded(failure, [&] {
    gloo::AlltoallvOptions options(*handle);
    options.setInput(input, {sent, sent + (*handle)->size});
    options.setOutput(output, {received, received + (*handle)->size});
    options.setTimeout(Milliseconds(ms));
    gloo::alltoallv(options);
  });
}

bool ms_gloo_barrier(Handle* handle, int64_t ms, MsFailure* failure) {
  return guarded(failure, [&] {
    gloo::BarrierOptions options(*handle);
    options.setTimeout(Milliseconds(ms));
    gloo::barrier(options);
  });
}

bool ms_gloo_exchange(Handle* handle, const MsTransfer* transfers, size_t count, uint8_t tag, int64_t ms,
                      MsFailure* failure) {
  return guarded(failure, [&] {
    const auto deadline = std::chrono::steady_clock::now() + Milliseconds(ms);
    const auto slot = gloo::Slot::build(kTransferSlot, tag);
    std::vector<std::unique_ptr<gloo::transport::UnboundBuffer>> buffers;
    for (auto* transfer = transfers; transfer != transfers + count; transfer++) {
      auto& buffer = buffers.emplace_back((*handle)->createUnboundBuffer(transfer->data, transfer->bytes));
      transfer->isSend ? buffer->send(transfer->peer, slot) : buffer->recv(transfer->peer, slot);
    }
    for (size_t i = 0; i < count; i++) {
      const auto left = std::chrono::ceil<Milliseconds>(deadline - std::chrono::steady_clock::now());
      const auto limit = std::max(left, Milliseconds(1));
      transfers[i].isSend ? buffers[i]->waitSend(limit) : buffers[i]->waitRecv(limit);
    }
  });
}
}
