// Flags that several drivers share, and the step from their run-time values to types.
#pragma once

#include "stapler/stapler.hpp"
#include "support/program.hpp"

namespace driver {

/// --backend and --device
class BackendChoice {
 public:
  explicit BackendChoice(Program& program) {
    program.choice("--backend", kind_,
                   {{"auto", Kind::any}, {"cuda", Kind::cuda}, {"cpu", Kind::cpu}},
                   "auto takes a GPU if there is one");
    program.option("--device", options_.device, "The GPU to use");
  }

  /// Calls body(context).
  template <class Body>
  void visit(Body body) const {
#ifdef __CUDACC__
    if (kind_ == Kind::cuda || (kind_ == Kind::any && stapler::Cuda::available())) {
      body(stapler::Context<stapler::Cuda>(options_));
      return;
    }
#endif
    if (kind_ == Kind::cuda) throw stapler::DeviceError("this program was built without CUDA");
    body(stapler::Context<stapler::Cpu>(options_));
  }

 private:
  enum class Kind : std::uint8_t { any, cuda, cpu };
  Kind kind_ = Kind::any;
  stapler::ContextOptions options_;
};

/// The first lines of every report: what ran it.
template <class Backend>
Record describe(const stapler::Context<Backend>& context, const Record& results) {
  Record record{{"backend", std::string(Backend::name)}, {"device", context.device_name()}};
  record.insert(record.end(), results.begin(), results.end());
  return record;
}

/// --prec and --recon
class StorageChoice {
 public:
  explicit StorageChoice(Program& program) {
    program.choice("--prec", bits_, {{"double", 64}, {"single", 32}}, "The precision of the links");
    program.choice("--recon", reals_, {{"18", 18}, {"12", 12}},
                   "The reals stored for each gauge link");
  }

  /// Calls body(storage).
  template <class Body>
  void visit(Body body) const {
    const auto with_codec = [&](auto packet) {
      if (reals_ == 12) {
        body(stapler::Storage<decltype(packet), stapler::Recon12>{});
      } else {
        body(stapler::Storage<decltype(packet), stapler::Recon18>{});
      }
    };
    if (bits_ == 64) {
      with_codec(stapler::double2{});
    } else {
      with_codec(stapler::float4{});
    }
  }

 private:
  int bits_ = 64;
  int reals_ = 18;
};

/// --dim and --bad-checksum
inline void add_read_options(Program& program, stapler::ReadOptions& options) {
  program.option("--dim", options.extents,
                 "The extents; for a file, needed only if it states none");
  program.choice(
      "--bad-checksum", options.on_bad_checksum,
      {{"refuse", stapler::OnBadChecksum::refuse}, {"proceed", stapler::OnBadChecksum::proceed}},
      "What to do with a file whose checksum is wrong");
}

/// --format
inline void add_format_option(Program& program, stapler::WriteOptions& options) {
  using stapler::FileFormat;
  program.choice("--format", options.format,
                 {{"ildg", FileFormat::ildg},
                  {"scidac", FileFormat::scidac},
                  {"nersc", FileFormat::nersc},
                  {"milc", FileFormat::milc}},
                 "The format to write; milc has only 32 bits");
}

}  // namespace driver
