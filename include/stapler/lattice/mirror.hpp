#pragma once

#include <vector>

#include "stapler/lattice/context.hpp"

namespace stapler::detail {

/// Numbers in the back end's memory that the host sets and reads.
template <class Backend, class T>
class Mirror {
 public:
  STAPLER_COLD Mirror(const Context<Backend>& context, std::size_t count)
      : host(count), backend_(context.backend()), device_(context.template allocate<T>(count)) {}

  Mirror(const Mirror&) = delete;
  Mirror& operator=(const Mirror&) = delete;
  STAPLER_OUTLINE ~Mirror() {
    if (uploading_) backend_.stream().drain();
  }

  /// After upload(), it must stay as it is until the stream has been waited for.
  std::vector<T> host;

  T* device() const { return device_.data(); }
  STAPLER_OUTLINE void upload() {
    uploading_ = !host.empty();
    if (uploading_) backend_.stream().copy(device(), host.data(), host.size() * sizeof(T));
  }
  STAPLER_OUTLINE void download() {
    if (!host.empty())
      backend_.fetch(backend_.stream(), host.data(), device(), host.size() * sizeof(T));
    uploading_ = false;
  }

 private:
  Backend& backend_;
  Buffer<Backend, T> device_;
  bool uploading_ = false;
};

}  // namespace stapler::detail
