#define CATCH_CONFIG_RUNNER
#include <cstdio>

#include "stapler/comm/world.hpp"
#include "support/catch.hpp"

/// Each test program defines it, in the language of its back end.
bool backend_available();

int main(int argc, char** argv) {
  if (!backend_available()) {
    std::puts("skipped: there is no GPU");
    return 77;
  }
  const stapler::World world;
  return Catch::Session().run(argc, argv);
}
