// gloo's TCP headers include this file, and Debian's package leaves it out. These declarations
// give the three pointer types their layout, one standard smart pointer each, and only the
// operations that the shim needs. An installed header is found first.

#pragma once

#include <memory>

namespace gloo {

template <typename T>
struct ShareableNonOwningPtr {
  std::shared_ptr<T> target;
};

template <typename T>
struct WeakNonOwningPtr {
  WeakNonOwningPtr() = default;
  explicit WeakNonOwningPtr(const ShareableNonOwningPtr<T>&);
  std::weak_ptr<T> target;
};

// Always inlined, so that no symbol from here can stand in for one of the library's.
template <typename T>
struct NonOwningPtr {
  [[gnu::always_inline]] explicit NonOwningPtr(const WeakNonOwningPtr<T>& weak)
      : target(weak.target.lock()) {}
  [[gnu::always_inline]] explicit operator bool() const { return target != nullptr; }
  [[gnu::always_inline]] T* operator->() const { return target.get(); }
  std::shared_ptr<T> target;
};

}  // namespace gloo
