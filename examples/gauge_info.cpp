// Describes a gauge file, taking its links as they are stored.
#include "support/choices.hpp"

int main(int argc, char** argv) {
  driver::Program program("gauge_info",
                          "Describes a MILC, NERSC, ILDG or SciDAC file and checks it.");
  driver::BackendChoice backend(program);
  std::string path;
  stapler::ReadOptions reading;
  program.option("FILE", path, "The format is recognised by content");
  driver::add_read_options(program, reading);

  return program.run(argc, argv, [&] {
    backend.visit([&](const auto& context) {
      const auto [links, info] = stapler::read_links<double>(context, path, reading);
      const stapler::Plaquette plaquette = stapler::plaquette(links);
      if (!std::isfinite(plaquette.mean()))
        throw stapler::InvalidLinks(path + ": some links are not finite");
      program.print(driver::describe(context, {{"format", to_string(info.format)},
                                               {"dims", info.extents},
                                               {"bits", static_cast<std::int64_t>(info.precision)},
                                               {"rows", static_cast<std::int64_t>(info.rows)},
                                               {"checksum", to_string(info.checksum)},
                                               {"plaquette", plaquette.mean()},
                                               {"plaquette_space", plaquette.spatial},
                                               {"plaquette_time", plaquette.temporal},
                                               {"link_trace", stapler::link_trace(links)}}));
    });
  });
}
