// Writes a gauge file in another format. The links keep their bits wherever the format allows.
#include "support/choices.hpp"

int main(int argc, char** argv) {
  using stapler::FilePrecision;
  driver::Program program("gauge_convert", "Converts between MILC, NERSC, ILDG and SciDAC files.");
  driver::BackendChoice backend(program);
  std::string in;
  std::string out;
  stapler::ReadOptions reading;
  stapler::WriteOptions writing;
  program.option("IN", in, "The format is recognised by content");
  program.option("OUT", out, "Replaced only once the new file is complete");
  driver::add_read_options(program, reading);
  driver::add_format_option(program, writing);
  program.choice("--prec", writing.precision,
                 {{"double", FilePrecision::bits64}, {"single", FilePrecision::bits32}},
                 "By default, as in the input");
  program.choice("--recon", writing.rows,
                 {{"18", stapler::Rows::three}, {"12", stapler::Rows::two}},
                 "12 writes two rows of each link (nersc only)");
  program.choice("--byte-order", writing.byte_order,
                 {{"big", stapler::ByteOrder::big}, {"little", stapler::ByteOrder::little}},
                 "little is for milc and nersc only");

  return program.run(argc, argv, [&] {
    driver::require_different_files({in, out});
    stapler::require_writable(out, writing, program.ranks());
    backend.visit([&](const auto& context) {
      const auto [links, info] = stapler::read_links<double>(context, in, reading);
      const bool milc = writing.format == stapler::FileFormat::milc;
      const FilePrecision precision =
          writing.precision.value_or(milc ? FilePrecision::bits32 : info.precision);
      writing.precision = precision;
      writing.logical_name = info.logical_name;
      stapler::write_links(out, links, writing);
      program.print(
          driver::describe(context, {{"input_format", to_string(info.format)},
                                     {"input_bits", static_cast<std::int64_t>(info.precision)},
                                     {"input_checksum", to_string(info.checksum)},
                                     {"format", to_string(writing.format)},
                                     {"bits", static_cast<std::int64_t>(precision)},
                                     {"dims", info.extents}}));
    });
  });
}
