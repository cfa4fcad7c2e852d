// Files, read and written at offsets.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string>
#include <system_error>

#include "stapler/core/error.hpp"

namespace stapler::detail {

/// An open file, and errors that begin with its name.
class File {
 public:
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  File(File&&) = delete;
  File& operator=(File&&) = delete;

  const std::string& name() const { return name_; }

  template <class Kind = FileError, class... Parts>
  [[noreturn]] STAPLER_COLD void fail(const Parts&... parts) const {
    throw Kind(concat(name_, ": ", parts...));
  }

 protected:
  explicit File(const std::filesystem::path& path) : name_(path.string()) {}
  ~File() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  STAPLER_COLD void require(bool success, const char* action) const {
    if (success) return;
    const int cause = errno;
    fail("cannot ", action, ": ", std::generic_category().message(cause));
  }

  /// Repeats pread or pwrite until all is moved. False at the end of the file.
  template <class Call, class Byte>
  bool move_all(Call call, Byte* data, std::size_t bytes, std::uint64_t offset,
                const char* action) const {
    for (std::size_t done = 0; done < bytes;) {
      const ssize_t moved =
          call(descriptor_, data + done, bytes - done, static_cast<off_t>(offset + done));
      if (moved == 0) return false;
      require(moved > 0 || errno == EINTR, action);
      if (moved > 0) done += moved;
    }
    return true;
  }

  int descriptor_ = -1;

 private:
  std::string name_;
};

class InputFile : public File {
 public:
  STAPLER_COLD explicit InputFile(const std::filesystem::path& path) : File(path) {
    descriptor_ = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status{};
    require(descriptor_ >= 0 && ::fstat(descriptor_, &status) == 0, "open");
    if (!S_ISREG(status.st_mode)) fail("not a regular file");
    size_ = status.st_size;
  }

  std::uint64_t size() const { return size_; }

  void require_size(std::uint64_t needed) const {
    if (size_ < needed) fail("the file is too short: it has ", size_, " bytes and needs ", needed);
  }

  /// Safe to call from several threads.
  void read(void* data, std::size_t bytes, std::uint64_t offset) const {
    require_size(offset + bytes);
    if (!move_all(::pread, static_cast<char*>(data), bytes, offset, "read")) {
      fail("the file became too short while it was read");
    }
  }

  std::string read(std::size_t bytes, std::uint64_t offset) const {
    std::string text(bytes, '\0');
    read(text.data(), bytes, offset);
    return text;
  }

 private:
  std::uint64_t size_;
};

/// Writes to a temporary file beside the target, which commit() renames once it is on the disk.
class OutputFile : public File {
 public:
  STAPLER_COLD explicit OutputFile(const std::filesystem::path& path) : File(path), target_(path) {
    std::error_code error;
    if (path.empty()) fail("cannot write: the name is empty");
    // What a symbolic link points to is replaced, whether it exists yet or not.
    for (int links = 0; std::filesystem::is_symlink(target_, error); ++links) {
      if (links == 40) fail("cannot write: too many levels of symbolic links");
      target_ = target_.parent_path() / std::filesystem::read_symlink(target_);
    }
    struct stat old{};
    const bool exists = ::stat(target_.c_str(), &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) fail("cannot write: not a regular file");
    require(!exists || ::access(target_.c_str(), W_OK) == 0, "write");

    temporary_ = target_.parent_path() /
                 concat(".stapler-", ::getpid(), '-',
                        std::chrono::steady_clock::now().time_since_epoch().count(), ".tmp");
    descriptor_ = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    require(descriptor_ >= 0, "write");
    if (exists) ::fchmod(descriptor_, old.st_mode & 0777);
  }

  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  OutputFile(OutputFile&&) = delete;
  OutputFile& operator=(OutputFile&&) = delete;

  ~OutputFile() {
    if (!temporary_.empty()) ::unlink(temporary_.c_str());
  }

  void write(const void* data, std::size_t bytes, std::uint64_t offset) const {
    if (!move_all(::pwrite, static_cast<const char*>(data), bytes, offset, "write"))
      fail("cannot write");
  }

  void write(const std::string& bytes, std::uint64_t offset) const {
    write(bytes.data(), bytes.size(), offset);
  }

  std::string temporary_name() const { return temporary_.string(); }

  void commit() {
    require(::fsync(descriptor_) == 0, "write");
    require(::rename(temporary_.c_str(), target_.c_str()) == 0, "replace");
    temporary_.clear();
  }

 private:
  std::filesystem::path target_, temporary_;
};

}  // namespace stapler::detail
