// Owners of device memory and of pinned host memory.
#pragma once

#include <memory>
#include <type_traits>
#include <utility>

#include "stapler/backend/common.hpp"

namespace stapler {

namespace detail {

template <class Backend>
struct Release {
  std::shared_ptr<Backend> backend;
  std::size_t bytes;

  STAPLER_OUTLINE void operator()(void* data) const {
    backend->release(data);
    backend->memory().remove(bytes);
  }
};

template <class Backend>
using Allocation = std::unique_ptr<void, Release<Backend>>;

template <class Backend>
STAPLER_OUTLINE Allocation<Backend> allocate(const std::shared_ptr<Backend>& backend,
                                             std::size_t bytes, Source source) {
  if (bytes == 0) return {};
  backend->memory().require(bytes);
  Allocation<Backend> data(backend->allocate(bytes, source), {backend, bytes});
  if (!data) throw backend->memory().exhausted(bytes, "; others hold the rest");
  backend->memory().add(bytes);
  return data;
}

}  // namespace detail

/// Uninitialised elements in the back end's memory. It keeps its back end alive.
template <class Backend, class T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Buffer() = default;
  explicit Buffer(detail::Allocation<Backend> data) : data_(std::move(data)) {}

  STAPLER_OUTLINE Buffer(Buffer&&) noexcept = default;
  STAPLER_OUTLINE Buffer& operator=(Buffer&&) noexcept = default;
  STAPLER_OUTLINE ~Buffer() = default;

  T* data() const { return static_cast<T*>(data_.get()); }

 private:
  detail::Allocation<Backend> data_;
};

/// Uninitialised host memory that a GPU copies to and from at the full rate of its bus.
template <class Backend, class T>
class PinnedVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  PinnedVector() = default;

  explicit PinnedVector(std::size_t count) : size_(count) {
    if (count == 0) return;
    data_.reset(static_cast<T*>(Backend::allocate_pinned(count * sizeof(T))));
    if (!data_) {
      throw OutOfMemory(
          detail::concat("out of host memory: cannot pin ", count * sizeof(T), " bytes"));
    }
  }

  std::size_t size() const { return data_ ? size_ : 0; }
  T* data() { return data_.get(); }
  const T* data() const { return data_.get(); }
  T* begin() { return data(); }
  T* end() { return data() + size(); }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size(); }
  T& operator[](std::size_t i) { return data()[i]; }
  const T& operator[](std::size_t i) const { return data()[i]; }

 private:
  struct Release {
    void operator()(T* data) const { Backend::release_pinned(data); }
  };

  std::size_t size_ = 0;
  std::unique_ptr<T, Release> data_;
};

}  // namespace stapler
