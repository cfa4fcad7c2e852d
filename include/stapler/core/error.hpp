// The exceptions. The library never exits, aborts or prints, and a context stays usable after any
// of them except a DeviceError.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

#include "stapler/core/annotations.hpp"

namespace stapler {

/// Base of everything that stapler throws.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// An argument that cannot work: absurd extents, fields of different lattices, aliased output.
struct InvalidArgument : Error {
  using Error::Error;
};

/// A file that cannot be read or written, or is short, corrupt or foreign.
struct FileError : Error {
  using Error::Error;
};

/// A file whose data do not match the checksum that it carries.
struct ChecksumError : FileError {
  using FileError::FileError;
};

/// Links that are not in the group that their field promises.
struct InvalidLinks : Error {
  using Error::Error;
};

/// An allocation that the back end, or the context's limit, has no room for.
struct OutOfMemory : Error {
  using Error::Error;
};

/// A failed CUDA call, or no usable GPU.
struct DeviceError : Error {
  using Error::Error;
};

namespace detail {

/// Streams its arguments into one string, in the "C" locale whatever the application has set. They
/// are taken by value so that literals of all lengths share one instantiation.
template <class... Parts>
STAPLER_COLD std::string concat(Parts... parts) {  // NOLINT(performance-unnecessary-value-param)
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

/// The value, or an InvalidArgument if it is out of range or NaN.
template <class T>
STAPLER_COLD T within(T value, double least, double most, const char* name) {
  if (value >= least && value <= most) return value;
  throw InvalidArgument(concat(name, " is ", value, ", and must be from ", least, " to ", most));
}

}  // namespace detail
}  // namespace stapler
