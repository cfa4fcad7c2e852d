// Runs the example programs as a user's script would, on the back end that they choose.
#include <sys/wait.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "support/catch.hpp"

using nlohmann::json;

bool backend_available() { return true; }

namespace {

struct Run {
  int status;
  std::string out, err;
};

/// The command's program is found in the build tree that holds this one.
Run run(const std::string& command, const std::string& launcher = "") {
  const test::Scratch scratch;
  const auto build = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
  const bool times = command.starts_with("bench") || command.starts_with("multigrid_bench");
  const std::string folder = times ? "benchmarks" : "examples";
  const std::string line = launcher + " '" + (build / folder).string() + "'/" + command + " >" +
                           scratch / "out" + " 2>" + scratch / "err";
  const int status = std::system(line.c_str());  // NOLINT(bugprone-command-processor)
  return {WEXITSTATUS(status), test::load(scratch / "out"), test::load(scratch / "err")};
}

json run_json(const std::string& command, const std::string& launcher = "") {
  const Run result = run(command + " --json", launcher);
  INFO(command << '\n' << result.err);
  REQUIRE(result.status == 0);
  if (launcher.empty()) CHECK(result.err.empty());
  return json::parse(result.out);
}

void check_fails(const std::string& command, const std::string& words) {
  const Run result = run(command);
  INFO(command << '\n' << result.err);
  CHECK((result.status == 1 || result.status == 2));
  CHECK(result.out.empty());
  CHECK(result.err.find('\n') + 1 == result.err.size());
  CHECK(result.err.contains(words));
}

double difference(const json& a, const json& b) {
  return std::fabs(a.get<double>() - b.get<double>());
}

}  // namespace

TEST_CASE("a field goes from generate through gauge_convert to fat_links") {
  const test::Scratch scratch;
  const json made =
      run_json("generate --dim 4 2 6 4 --beta 5.9 --sweeps 3 --seed 7 --out " + scratch / "a");
  REQUIRE(made["plaquette"].size() == 3);
  run_json("gauge_convert " + scratch / "a " + scratch / "b --format nersc");
  run_json("gauge_convert " + scratch / "b " + scratch / "c");
  CHECK(test::load(scratch / "a") == test::load(scratch / "c"));

  const json info = run_json("gauge_info " + scratch / "b");
  CHECK(info["format"] == "nersc");
  CHECK(info["dims"] == json{4, 2, 6, 4});
  CHECK(info["checksum"] == "ok");
  CHECK(difference(info["plaquette"], made["plaquette"][2]) < 1e-14);

  const std::string smear = "fat_links --verify --gauge " + scratch / "b";
  const json links =
      run_json(smear + " --out-fat " + scratch / "fat --out-long " + scratch / "long");
  CHECK(links["failures"] == 0);
  CHECK(difference(links["long_norm2"], 1.0 / 576) < 1e-16);
  CHECK(difference(run_json("gauge_info " + scratch / "fat")["plaquette"], links["fat_plaquette"]) <
        1e-14);
  for (const char* way : {" --gauge-order milc", " --gauge-order qdp --recon 12", " --prec single",
                          " --svd always"}) {
    CHECK(difference(run_json(smear + way)["fat_norm2"], links["fat_norm2"]) < 1e-6);
  }
}

TEST_CASE("fat_links verifies every action, on odd extents too") {
  for (const char* action : {"--action asqtad --u0 0.9", "--action fat7", "--naik-epsilon -0.2",
                             "--coeff 0.5 -.1 0.2 0 -0.01 -0.3", "--partition 15 --method standard",
                             "--partition 9 --method extended"}) {
    CHECK(run_json(std::string("fat_links --verify --recon 12 --dim 3 5 2 4 ") + action)["error"] <
          1e-13);
  }
}

TEST_CASE("generate continues a chain, and never replays one by default") {
  const test::Scratch scratch;
  const std::string generate = "generate --dim 4 2 2 4 --seed 3 ";
  const json straight = run_json(generate + "--sweeps 2");
  run_json(generate + "--sweeps 1 --out " + scratch / "first");
  const json resumed =
      run_json(generate + "--sweeps 1 --sweeps-done 1 --gauge " + scratch / "first");
  CHECK(resumed["plaquette"][0] == straight["plaquette"][1]);
  CHECK(resumed["checksum"] == "ok");

  run_json(generate + "--sweeps 0 --out " + scratch / "cold");
  CHECK(run_json(generate + "--sweeps 1 --gauge " + scratch / "cold")["plaquette"][0] !=
        straight["plaquette"][0]);
}

#ifdef STAPLER_USE_MPI
TEST_CASE("the drivers give the same results under mpirun") {
  const test::Scratch scratch;
  const std::string four = "OMP_NUM_THREADS=1 " STAPLER_MPIRUN " 4";
  const std::string generate = "generate --dim 4 4 6 4 --sweeps 2 --out ";
  run_json(generate + scratch / "one");
  CHECK(run_json(generate + scratch / "four --gridsize 2 1 2 1", four)["ranks"] == 4);
  CHECK(test::load(scratch / "one") == test::load(scratch / "four"));

  const std::string smear = "fat_links --verify --gauge " + scratch / "one";
  CHECK(difference(run_json(smear + " --gauge-order qdp", four)["fat_plaquette"],
                   run_json(smear)["fat_plaquette"]) < 1e-14);
  CHECK(run_json("bench --dim 4 4 4 4 --niter 1 --sweeps 1 --case fat_host read", four)["results"]
            .size() == 2);

  const Run refused = run(smear + " --gridsize 1 1 4 1", four);
  CHECK(refused.status == 1);
  CHECK(refused.err.contains("fat_links: the rank grid 1x1x4x1 does not divide"));
  CHECK(refused.err.find("fat_links:") == refused.err.rfind("fat_links:"));
}
#endif

TEST_CASE("pion gives one correlator in every precision, and draws it") {
  const test::Scratch scratch;
  run_json("generate --dim 4 4 2 8 --beta 5.9 --sweeps 2 --out '" + scratch / "a<b&c'");
  const std::string pion = "pion --mass 0.1 --source 1 0 0 5 --gauge '" + scratch / "a<b&c'";
  const json first = run_json(pion + " --plot " + scratch / "plot.svg");
  CHECK(first["effective_mass"].size() == 8);
  CHECK(first["residual"].get<double>() <= 1e-10);
  CHECK(first["correlator"][0] > first["correlator"][3]);
  const std::string plot = test::load(scratch / "plot.svg");
  CHECK(plot.contains("a&#60;b&#38;c"));
  CHECK(plot.contains("<circle"));
  for (const char* flags :
       {" --prec half", " --prec-sloppy double --recon 18", " --partition 15 --prec-halo half"}) {
    const json other = run_json(pion + flags);
    for (int t = 0; t < 8; ++t)
      CHECK(difference(other["correlator"][t], first["correlator"][t]) < 1e-9);
  }
  CHECK(run(pion + " --action staggered").out.contains("effective_mass"));
  check_fails(pion + " --max-iterations 3", "max_iterations was reached");
  check_fails("pion --dim 4 4 4 4 --source 0 4 0 0", "outside the 4x4x4x4 lattice");
  check_fails("pion --dim 4 4 3 4", "need even extents");
  check_fails("pion --dim 4 4 4 4 --mass 0", "mass is zero");
  check_fails("pion --u0 0.9", "--u0");
  check_fails("pion --plot " + scratch / "no/folder", "cannot write");
}

TEST_CASE("pion gives one Wilson correlator by every solver") {
  const std::string pion = "pion --dim 4 2 2 6 --source 1 0 0 5 --kappa 0.11 --action ";
  const json first = run_json(pion + "clover --csw 1.5 --u0 0.9");
  CHECK(first["residual"].get<double>() <= 1e-10);
  const auto agrees = [&](const std::string& flags) {
    const json other = run_json(pion + flags);
    double error = 0;
    for (int t = 0; t < 6; ++t)
      error = std::max(error, difference(other["correlator"][t], first["correlator"][t]));
    return error < 1e-8;
  };
  for (const char* flags : {"--solver cg", "--solver gcr --recon 18",
                            "--solver bicgstab --prec half --partition 15", "--solver multigrid"})
    CHECK(agrees(std::string("clover --csw 1.5 --u0 0.9 ") + flags));
  CHECK_FALSE(agrees("wilson"));
  check_fails(pion + "wilson --csw 1", "--csw is for");
  check_fails(pion + "wilson --mass 0.1", "take --kappa");
  check_fails(pion + "hisq", "--kappa is for");
  check_fails("pion --solver bicgstab", "take --solver cg");
  check_fails("pion --action wilson --solver multigrid --mg-block 4 4 4 3", "do not divide");
  check_fails("pion --action wilson --mg-levels 2", "are for --solver multigrid");
  check_fails(pion + "wilson --tol 1e-20", "beyond the precision or kappa = 0.11");
}

TEST_CASE("bench checks its cases") {
  CHECK(run_json("bench --dim 4 2 4 2 --niter 1 --sweeps 2 --case multigrid_solve.heavier")
            ["results"][0]["error"]
                .get<double>() <= 1e-10);
  CHECK(
      run_json("bench --dim 4 2 2 2 --niter 1 --sweeps 2 --case wilson clover "
               "half_wilson.pack.half half_wilson.retrieve.float4 half_wilson.bus.load")["results"]
          .size() == 12);
  CHECK(run_json(
            "bench --dim 4 2 4 2 --niter 1 --sweeps 2 --case hisq_dslash cg multishift propagator")
            ["results"]
                .size() == 14);
  CHECK(run_json(
            "bench --dim 2 2 2 2 --niter 1 --sweeps 2 --case hisq_force.single outer gauge_force")
            ["results"]
                .size() == 3);
  const json report =
      run_json("bench --dim 4 2 4 6 --niter 1 --sweeps 2 --case fat. hisq.double heatbath");
  CHECK(report["copy_gbs"] > 0);
  REQUIRE(report["results"].size() == 4);
  CHECK(report["results"][0]["case"] == "fat.double");
  CHECK(report["results"][0]["error"] < 1e-13);
}

TEST_CASE("multigrid_benchmark checks each test") {
  const std::string benchmark = "multigrid_benchmark --dim 2 2 2 2 --niter 1 ";
  const json both = run_json(benchmark)["results"];
  REQUIRE(both.size() == 2);
  CHECK((both[0]["ncolor"] == 24 && both[1]["ncolor"] == 32 && both[1]["gflops"] > 0));
  CHECK(
      run_json(benchmark +
               "--test Mat --ncolor 32 --prec half --nsrc 5 --partition 8")["results"][0]["error"] <
      1e-4);
  CHECK(run_json(benchmark + "--test Clover --ncolor 24 --prec single")["results"][0]["error"] <
        2e-6);
  CHECK(
      run_json("bench --dim 2 2 2 2 --niter 1 --sweeps 1 --case coarse_dslash")["results"].size() ==
      3);
  check_fails(benchmark + "--ncolor 20", "--ncolor");
  check_fails(benchmark + "--nsrc 0", "--nsrc");
}

TEST_CASE("a failure is one line that names the cause") {
  const test::Scratch scratch;
  test::save(scratch / "text", "hello, world");
  check_fails("gauge_info " + scratch / "text", "not a gauge file");
  check_fails("gauge_info", "FILE");
  check_fails("gauge_convert " + scratch / "text " + scratch / "./text", "named twice");
  check_fails("generate --dim 4 4 4 0", "absurd extents");
  check_fails("generate --dim 200 200 200 200", "out of memory");
  check_fails("generate --sweeps -1", "--sweeps");
  check_fails("generate --sweeps 100000000 --out " + scratch / "no/folder", "cannot write");
  check_fails("generate --gauge ''", "empty");
  check_fails("fat_links --action fat7 --svd always", "unitarization");
  check_fails("fat_links --dim 3 4 4 4 --phases staggered", "even extents");
  check_fails("fat_links --coeff 1 2 3", "six numbers");
  check_fails("fat_links --action asqtad --naik-epsilon 0.1", "--naik-epsilon");
  check_fails("fat_links --max-error 0 --dim 2 2 2 2", "unitarization failed");
  check_fails("fat_links --prec half", "--prec");
  check_fails("bench --case nothing", "fat.double");
  CHECK(test::load(scratch / "text") == "hello, world");
}

TEST_CASE("gauge_info agrees with other programs on their files", "[reference]") {
  const auto data = test::reference_data();
  if (!data) return;
  const json files = json::parse(test::load(*data / "gauge_files.json"));
  for (const auto& [name, known] : files.items()) {
    INFO(name);
    std::string command = "gauge_info " + (*data / "gauge" / name).string();
    std::string checksum = known.contains("checksum_stored") ? "ok" : "absent";
    if (known.contains("dims_not_in_file")) {
      check_fails(command, "dimensions");
      command += " --dim";
      for (const auto& extent : known["dims"]) command += ' ' + extent.dump();
    }
    if (!known.value("checksum_ok", true)) {
      check_fails(command, "wrong checksum");
      command += " --bad-checksum proceed";
      checksum = "wrong";
    }
    const json info = run_json(command);
    CHECK(info["dims"] == known["dims"]);
    CHECK(info["checksum"] == checksum);
    CHECK(difference(info["plaquette"], known["plaquette"]) < 1e-13);
    CHECK(difference(info["plaquette_space"], known["plaquette_spatial"]) < 1e-13);
    CHECK(difference(info["link_trace"], known["link_trace"]) < 1e-13);
  }
}

TEST_CASE("fat_links agrees with MILC", "[reference]") {
  const auto data = test::reference_data();
  if (!data) return;
  const json milc = json::parse(test::load(*data / "milc_links_force.json"));
  for (const auto& known : milc["links"]) {
    const json links =
        run_json("fat_links --gauge " + (*data / "gauge/lat.sample.").string() +
                 known["lattice"].get<std::string>() + " --action " + known["action"].dump() +
                 " --u0 " + known.value("u0", json(1)).dump() + " --naik-epsilon " +
                 known.value("naik_epsilon", json(0)).dump());
    for (const char* key : {"fat_norm2", "long_norm2", "fat_plaquette"})
      CHECK(difference(links[key], known[key]) < 1e-13);
  }
}

TEST_CASE("pion agrees with MILC on 1, 2 and 4 ranks", "[reference]") {
  const auto data = test::reference_data();
  if (!data) return;
  json cases = json::parse(test::load(*data / "milc_staggered.json"))["pion"];
  const json wilson = json::parse(test::load(*data / "milc_wilson_clover.json"));
  for (json known : wilson["pion"]) {
    known["action"] = known["csw"] == 0 ? "wilson" : "clover";
    cases.push_back(known);
  }
  const int ranks = GENERATE(1, 2, 4);
#ifndef STAPLER_USE_MPI
  if (ranks > 1) return;
#endif
  for (const auto& known : cases) {
    // Ranks that share a core or a card are slow, and one case of the largest lattice has its
    // halos.
    if (ranks > 1 && known["lattice"] == "l8888" && known.value("mass", 0.0) != 0.6) continue;
    std::string command = "pion --gauge " + (*data / "gauge/lat.sample.").string() +
                          known["lattice"].get<std::string>();
    for (std::string key : {"action", "mass", "kappa", "csw", "u0", "naik_epsilon"}) {
      if (!known.contains(key)) continue;
      const std::string value = known[key].dump();
      std::ranges::replace(key, '_', '-');
      command.append(" --").append(key).append(" ").append(value);
    }
    const json pion = run_json(
        command, ranks == 1 ? "" : "OMP_NUM_THREADS=1 " STAPLER_MPIRUN " " + std::to_string(ranks));
    INFO(command << " on " << ranks << " rank(s)");
    REQUIRE(pion["correlator"].size() == known["C"].size());
    for (std::size_t t = 0; t < known["C"].size(); ++t)
      CHECK(difference(pion["correlator"][t], known["C"][t]) < 1e-9 * known["C"][t].get<double>());
  }
}

TEST_CASE("rhmc resumes after a kill as if never stopped, and flow reads what it keeps") {
  const test::Scratch scratch;
  const std::string chain =
      "rhmc --dim 2 2 2 4 --start cold --u0 0.85 --masses 0.3 0.6 --flavors 2 1 --naik-epsilons 0 "
      "-0.2 --length 0.1 ";
  const std::string rhmc = chain + "--trajectories 6 ";
  const json whole =
      run_json(rhmc + "--out " + scratch / "lat --every 3 --plot " + scratch / "a.svg");
  REQUIRE(whole["accepted"].size() == 6);
  CHECK(whole["accepted"][0].is_boolean());
  CHECK(test::load(scratch / "a.svg").find("ΔH") != std::string::npos);

  const json exact = run_json(chain + "--trajectories 1 --prec-sloppy double");
  CHECK(exact["delta_h"][0] != whole["delta_h"][0]);
  CHECK(difference(exact["delta_h"][0], whole["delta_h"][0]) < 1e-4);

  const std::string saving = rhmc + "--checkpoint " + scratch / "run";
  run(saving + " & until grep -qs trajectory " + scratch / "run/checkpoint.txt" +
      " || ! kill -0 $!; do sleep 0.01; done; kill -9 $!; wait");
  const json resumed = run_json(saving);
  CHECK(resumed["resumed_at"] > 0);
  CHECK(resumed["delta_h"] == whole["delta_h"]);
  CHECK(test::load(scratch / "run/checkpoint.6.ildg") == test::load(scratch / "lat.6"));
  check_fails(saving + " --beta 6", "it has beta 5.8, not 6");
  check_fails(rhmc + "--out " + scratch / "lat", "lat.3 exists already");
  check_fails("rhmc --u0 0.85 --masses 0.3 0.6 --flavors 2 1 --naik-epsilons 0 -0.2 --gauge " +
                  scratch / "lat.3 --checkpoint " + scratch / "run",
              "did not start from");
  check_fails("rhmc --dim 2 2 2 2 --start cold --steps 1 --length 10 --trajectories 99",
              "in a row");
  check_fails("rhmc --masses 0.1 0.2 --flavors 2", "one value for each");
  check_fails("rhmc --dim 2 2 2 3 --masses 0.1 --flavors 2", "even extents");

  const std::string flow = "flow --gauge " + scratch / "lat.3";
  const json rows = run_json(flow + " --step 0.1 --time 0.25 --plot " + scratch / "b.svg")["rows"];
  REQUIRE(rows.size() == 4);
  CHECK((rows[3][0] == 0.25 && rows[3][1] < rows[0][1]));
  check_fails(flow + " --step 0.5", "unstable");
  check_fails("flow", "--gauge");
}

TEST_CASE("flow equals MILC's", "[reference]") {
  const auto data = test::reference_data();
  if (!data) return;
  const json reference = json::parse(test::load(*data / "milc_flow.json"));
  for (const json& flow : reference["flows"]) {
    const std::string lattice = flow["lattice"], action = flow["action"];
    const json rows = run_json("flow --step 0.0625 --time 1 --action " + action + " --gauge " +
                               (*data / "gauge" / ("lat.sample." + lattice)).string())["rows"];
    REQUIRE(rows.size() == flow["rows"].size());
    for (std::size_t i = 0; i < 4 * rows.size(); ++i)
      CHECK(difference(rows[i / 4][i % 4], flow["rows"][i / 4][i % 4]) < 1e-12);
  }
}

TEST_CASE("--profile counts each kernel's calls and bytes, and changes no result") {
  const std::string command =
      "pion --dim 4 4 4 4 --action staggered --mass 1 --prec-sloppy double --json";
  const Run profiled = run(command + " --profile");
  INFO(profiled.err);
  REQUIRE(profiled.status == 0);
  const json result = json::parse(profiled.out);
  CHECK(result["correlator"] == json::parse(run(command).out)["correlator"]);
  const std::size_t name = profiled.err.find(" Dslash<double, ");
  REQUIRE(name != std::string::npos);
  double calls = 0, ms = 0, megabytes = 0, fraction = -1;
  std::istringstream(profiled.err.substr(profiled.err.rfind('\n', name))) >> calls >> ms >>
      megabytes >> fraction;
  CHECK(calls >= 2 * result["iterations"].get<int>());
  CHECK(ms > 0);
  CHECK(fraction >= 0);
  // A site has eight links of 56 or 64 bytes, and two to four vectors of 48 for each of up to three
  // sources.
  const double site_bytes = 1e6 * megabytes / calls / 128;
  CHECK(site_bytes >= 8 * 56 + 2 * 48);
  CHECK(site_bytes <= 8 * 64 + 3 * 4 * 48);
}
