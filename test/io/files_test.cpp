#include "support/fixture.hpp"
#include "support/limits.hpp"

using namespace stapler;
using test::check_error;
using test::context;
using test::load;
using test::save;

namespace {

constexpr std::array all_formats{FileFormat::milc, FileFormat::nersc, FileFormat::ildg,
                                 FileFormat::scidac};

GaugeField<test::Backend> sample() { return warm_start(test::lattice({3, 4, 2, 5}), {1}); }

/// The bytes of a file of the sample field.
std::string sample_file(const WriteOptions& options) {
  const test::Scratch scratch;
  write_gauge(scratch / "file", sample(), options);
  return load(scratch / "file");
}

auto read_bytes(const std::string& bytes, const ReadOptions& options = {}) {
  const test::Scratch scratch;
  save(scratch / "misleading.nersc", bytes);
  return read_links<double, SU3>(context(), scratch / "misleading.nersc", options);
}

std::string replaced(std::string text, const std::string& old, const std::string& fresh) {
  REQUIRE(text.find(old) != std::string::npos);
  return text.replace(text.find(old), old.size(), fresh);
}

}  // namespace

TEST_CASE("every variant of every format round-trips") {
  const auto gauge = sample();
  const auto table = naive::table_of(gauge);
  for (int variant = 0; variant < 32; ++variant) {
    const WriteOptions options{all_formats[variant / 8],
                               (variant & 1) != 0 ? FilePrecision::bits64 : FilePrecision::bits32,
                               (variant & 2) != 0 ? Rows::two : Rows::three,
                               (variant & 4) != 0 ? ByteOrder::little : ByteOrder::big};
    INFO("variant " << variant);
    const std::array<int, 4> impossible{1 | 2, 0, 2 | 4, 2 | 4};
    if ((variant & impossible[variant / 8]) != 0) {
      CHECK_THROWS_AS(sample_file(options), InvalidArgument);
      continue;
    }
    const auto [links, info] = read_bytes(sample_file(options));
    CHECK(std::tie(info.format, info.precision, info.rows, info.byte_order) ==
          std::tie(options.format, options.precision, options.rows, options.byte_order));
    CHECK(info.checksum == ChecksumState::ok);
    CHECK(test::error_of(links, table) <= (variant % 4 == 1 ? 0 : variant % 4 == 3 ? 1e-15 : 1e-7));
  }
}

TEST_CASE("a file of several chunks round-trips, with its name") {
  const test::Scratch scratch;
  const auto gauge = hot_start(test::lattice({13, 17, 11, 21}), {2});
  WriteOptions options;
  options.logical_name = "lfn://a/<b>&\"c\"</ildgFormat>";
  write_gauge(scratch / "file", gauge, options);
  const auto [links, info] = read_links<double, SU3>(context(), scratch / "file");
  CHECK(test::same_bits(links, gauge));
  CHECK(info.logical_name == options.logical_name);
}

TEST_CASE("smeared links keep their signs through a file, and are no gauge field") {
  const test::Scratch scratch;
  auto gauge = warm_start(test::lattice({2, 4, 2, 6}), {1});
  gauge.set_phases(Phases::staggered);
  const auto links = asqtad_links(gauge);
  write_links(scratch / "long", links.naik, {FileFormat::nersc});
  CHECK(test::same_bits(read_links(context(), scratch / "long", {{}, links.naik.signs()}).links,
                        links.naik));
  CHECK(test::error_of(read_links(context(), scratch / "long").links,
                       test::with_milc_signs(naive::table_of(links.naik), 3)) == 0);
  check_error<InvalidLinks>("not SU(3)", [&] { read_gauge(context(), scratch / "long"); });
  check_error<InvalidLinks>("two rows", [&] {
    write_links(scratch / "fat", links.fat, {FileFormat::nersc, {}, Rows::two});
  });
  write_gauge(scratch / "gauge", gauge);
  CHECK(test::same_bits(read_gauge(context(), scratch / "gauge"), gauge));
}

TEST_CASE("a short file, a flipped bit and a lattice too big for memory get three messages") {
  for (const FileFormat format : all_formats) {
    INFO(to_string(format));
    const std::string bytes = sample_file({format});
    for (const std::size_t size :
         {std::size_t{2}, std::size_t{60}, bytes.size() / 2, bytes.size() - 20}) {
      check_error<FileError>("too short", [&] { read_bytes(bytes.substr(0, size)); });
    }
    std::string flipped = bytes;
    flipped[bytes.size() / 2] ^= 1;
    check_error<ChecksumError>("wrong checksum", [&] { read_bytes(flipped); });

    const test::Scratch scratch;
    save(scratch / "file", flipped);
    CHECK(read_links(context(), scratch / "file", {{}, {}, OnBadChecksum::proceed}).info.checksum ==
          ChecksumState::wrong);
    check_error<OutOfMemory>(
        "out of memory", [&] { read_gauge(Context<test::Backend>({0, 1000}), scratch / "file"); });
  }
}

TEST_CASE("foreign and corrupt headers are refused with the cause") {
  const auto refused = [](const std::string& words, const std::string& bytes) {
    check_error<FileError>(words, [&] { read_bytes(bytes); });
  };
  refused("empty", "");
  refused("known format", "\x89PNG and so on");
  refused("old MILC", std::string("\xda\xe7\0\0", 4));
  check_error<FileError>("No such file", [] { read_gauge(context(), "/no/such/file"); });
  check_error<FileError>("not a regular file", [] { read_gauge(context(), "/"); });

  const std::string milc = sample_file({FileFormat::milc});
  refused("absurd extents", std::string(milc).replace(4, 1, "\x7f"));
  refused("too short", std::string(milc).replace(6, 1, "\x7f"));
  refused("too long", std::string(milc).replace(7, 1, "\x02"));
  check_error<FileError>("is 3x4x2x5, not 3x4x5x2",
                         [&] { read_bytes(milc, {Extents{3, 4, 5, 2}}); });

  const std::string nersc = sample_file({FileFormat::nersc});
  refused("DIMENSION_2 is missing", replaced(nersc, "DIMENSION_2", "DIMENSION_9"));
  refused("DIMENSION_2 is \"4.5\"", replaced(nersc, "_2 = 4", "_2 = 4.5"));
  refused("two different values", replaced(nersc, "CREATOR", "DIMENSION_1 = 7\nCREATOR"));
  refused("4D_SU2_GAUGE", replaced(nersc, "SU3_GAUGE_3x3", "SU2_GAUGE"));
  refused("FLOATING_POINT", replaced(nersc, "IEEE64BIG", "IEEE16BIG"));
  refused("DATATYPE is \"4D_?" + std::string(36, 'X') + '"',
          replaced(nersc, "SU3_GAUGE_3x3", '\x1b' + std::string(9999, 'X')));
  refused("plaquette", replaced(replaced(nersc, "_1 = 3", "_1 = 4"), "_2 = 4", "_2 = 3"));

  const std::string ildg = sample_file({});
  refused("su2gauge", replaced(ildg, "su3gauge", "su2gauge"));
  refused("holds \"su3?auge\"", replaced(ildg, "su3gauge", "su3\nauge"));
  refused("not the links of a 3x4x2x6", replaced(ildg, "<lt>5", "<lt>6"));
  refused("144 bytes a site", replaced(ildg, "<datacount>4", "<datacount>1"));
  refused("checksum record", replaced(ildg, "<suma>", "<sumx>"));
  refused("2 fields", ildg + ildg);
  refused("no LIME record", ildg + std::string(200, 'x'));
}

TEST_CASE("a file past a limit is refused in little memory and time") {
  const test::Scratch scratch;
  const Context<test::Backend> small({0, 1'000'000});
  // The file is filled out to its size with a hole.
  const auto refused = [&](const std::string& words, const std::string& start, std::uint64_t size) {
    save(scratch / "file", start);
    std::filesystem::resize_file(scratch / "file", size);
    check_error<Error>(words, [&] {
      const test::SmallBudget budget;
      read_gauge(small, scratch / "file");
    });
  };
  constexpr std::uint64_t huge = 10'000'000'000;
  refused("known format", "", huge);
  refused("no END_HEADER in the first 1048576 bytes", "BEGIN_HEADER\n", huge);

  namespace lime = detail::lime;
  const std::string data = lime::head("ildg-binary-data", 0, 0);
  std::string records = data;
  for (int i = 1; i < 4096; ++i) records += lime::head("other", 0, 0);
  refused("does not state its dimensions", records, records.size());
  refused("more than 4096 LIME records", records + data, huge);
  refused("ildg-format record has over 1048576 bytes", data + lime::head("ildg-format", 0, huge),
          288 + huge);
  refused("absurd length", lime::head("other", 0, ~std::uint64_t{0}), huge);
  refused("no LIME record starts at byte 144", data, huge);

  for (const FileFormat format : {FileFormat::milc, FileFormat::nersc, FileFormat::ildg}) {
    const auto lattice = [&](const std::string& words, const Extents& extents, bool whole) {
      detail::FileHeader header;
      header.format = format;
      header.extents = extents;
      const auto envelope = format == FileFormat::milc    ? detail::milc::envelope
                            : format == FileFormat::nersc ? detail::nersc::envelope
                                                          : lime::envelope;
      const std::string start = envelope(header, {}).before;
      refused(whole || format != FileFormat::ildg ? words : "too short", start,
              start.size() + (whole ? header.data_bytes() : 0));
    };
    lattice("each must be from 1 to 32768", {1, 1, 1, 32769}, true);
    lattice("more than 2^40 sites", {1024, 1024, 1024, 1025}, false);
    lattice("too short", {1024, 1024, 1024, 1024}, false);
    lattice("the limit is 2147479551", {256, 256, 256, 128}, true);
    lattice("out of memory", {128, 128, 128, 128}, true);
  }
}

TEST_CASE("NERSC headers are read as people and programs write them") {
  const std::string file = sample_file({FileFormat::nersc, FilePrecision::bits32});
  const auto expected = read_bytes(file).links;
  const std::size_t data = file.find("END_HEADER\n") + 11;
  const auto with_line_ends = [&](const std::string& end) {
    return test::with_line_ends(file.substr(0, data), end) + file.substr(data);
  };

  for (const std::string& variant :
       {with_line_ends("\r\n"), with_line_ends(" \t\n"), "\xef\xbb\xbf" + with_line_ends(" \r\n"),
        file + "\n", replaced(file, "3x3", "3X3"),
        replaced(file, "FLOATING_POINT = IEEE32BIG\n", ""), replaced(file, "IEEE32BIG", "IEEE32"),
        replaced(file, "DIMENSION_1 = 3", "\n dimension_1\t=3  "),
        replaced(file, "CHECKSUM = ", "CHECKSUM  = 0x"),
        replaced(file, "CREATOR",
                 "EMPTY =\nNOTE = a = b\nMILC_INFO = -\nchecksum = 12\nMILC_INFO = -\nCREATOR"),
        replaced(
            sample_file({FileFormat::nersc, FilePrecision::bits32, Rows::three, ByteOrder::little}),
            "32LITTLE", "32")}) {
    INFO(variant.substr(0, data));
    const auto [links, info] = read_bytes(variant);
    CHECK(info.checksum == ChecksumState::ok);
    CHECK(test::same_bits(links, expected));
  }
  const test::Scratch scratch;
  write_gauge(scratch / "file", warm_start(test::lattice({4, 4, 4, 8}), {1}), {FileFormat::nersc});
  check_error<FileError>("a transfer as text",
                         [&] { read_bytes(test::with_line_ends(load(scratch / "file"), "\r\n")); });

  const std::string sum = file.substr(file.find("CHECKSUM"), 19);
  for (const char* placeholder : {"", "CHECKSUM = ffffffff", "CHECKSUM = none"}) {
    CHECK(read_bytes(replaced(file, sum, placeholder)).info.checksum == ChecksumState::absent);
  }
}

TEST_CASE("padding after a LIME file, and a sign-extended NERSC sum, do no harm") {
  for (const std::string& padding : {std::string("\n"), std::string(512, '\0')}) {
    CHECK(read_bytes(sample_file({}) + padding).info.checksum == ChecksumState::ok);
  }
  CHECK(read_bytes(replaced(sample_file({FileFormat::nersc}), "CHECKSUM = ", "CHECKSUM = ffffffff"))
            .info.checksum == ChecksumState::ok);
}

TEST_CASE("a gauge field that a kernel has taken out of SU(3) is not written") {
  const test::Scratch scratch;
  auto gauge = sample();
  const auto fat = fat_links(gauge, PathCoefficients::fat7());
  detail::copy_links(gauge.lattice(), gauge.view(), fat.view());
  check_error<InvalidLinks>("not SU(3)", [&] { write_gauge(scratch / "file", gauge); });
  CHECK(scratch.files() == 0);
}

TEST_CASE("a lone binary record needs its extents") {
  const std::string file = sample_file({});
  const std::string lone = file.substr(file.find("ildg-binary-data") - 16, 144 + 120 * 576);
  check_error<FileError>("does not state its dimensions", [&] { read_bytes(lone); });
  check_error<FileError>("not the links of", [&] { read_bytes(lone, {Extents{3, 4, 2, 10}}); });
  const auto [links, info] = read_bytes(lone, {Extents{3, 4, 2, 5}});
  CHECK(info.checksum == ChecksumState::absent);
  CHECK(test::same_bits(links, sample()));
}

TEST_CASE("a MILC file may list its sites in any order") {
  const std::string file = sample_file({FileFormat::milc, {}, Rows::three, ByteOrder::little});
  std::vector<std::uint32_t> list;
  std::string data;
  for (std::uint32_t place = 0; place < 120; ++place) {
    list.push_back((7 * place + 3) % 120);
    data += file.substr(96 + std::size_t{288} * list.back(), 288);
  }
  std::array<std::uint64_t, 2> sums{};
  for (std::size_t i = 0; i < data.size() / 4; ++i) {
    std::uint64_t word = 0;
    std::memcpy(&word, &data[4 * i], 4);
    sums = {sums[0] ^ word << i % 29, sums[1] ^ word << i % 31};
  }
  for (const auto sum : sums) list.push_back(static_cast<std::uint32_t>(sum ^ sum >> 32));
  const auto listed = [&] {
    return file.substr(0, 84) + std::string("\1\0\0\0", 4) +
           std::string(reinterpret_cast<const char*>(list.data()), 4 * list.size()) + data;
  };
  CHECK(test::same_bits(read_bytes(listed()).links, read_bytes(file).links));
  list[5] = list[6];
  check_error<FileError>("permutation", [&] { read_bytes(listed()); });
}

TEST_CASE("a write that fails leaves the old file and nothing else") {
  const test::Scratch scratch;
  save(scratch / "file", "precious");
  const auto gauge = sample();
  std::string message;
  try {
    const auto limit = test::full_disk(20000);
    write_gauge(scratch / "file", gauge);
  } catch (const FileError& error) {
    message = error.what();
  }
  CHECK(message == scratch / "file: cannot write: File too large");
  CHECK(load(scratch / "file") == "precious");
  CHECK(scratch.files() == 1);
  check_error<FileError>("cannot write", [&] { write_gauge(scratch / "no/folder", gauge); });
  check_error<FileError>("not a regular file", [&] { write_gauge(scratch / "", gauge); });

  std::filesystem::create_symlink("new", scratch / "dangling");
  write_gauge(scratch / "dangling", gauge);
  CHECK(std::filesystem::is_regular_file(scratch / "new"));

  std::filesystem::permissions(scratch / "file", std::filesystem::perms{0640});
  std::filesystem::create_symlink("file", scratch / "link");
  write_gauge(scratch / "link", gauge);
  CHECK(test::same_bits(read_gauge(context(), scratch / "file"), gauge));
  CHECK(std::filesystem::status(scratch / "file").permissions() == std::filesystem::perms{0640});
}

TEST_CASE("files that stapler writes have the bytes of other programs' files", "[reference]") {
  const auto data = test::reference_data();
  if (!data) return;
  const test::Scratch scratch;
  const auto rewritten = [&](const std::string& name, const WriteOptions& options) {
    write_links(scratch / "file", read_links(context(), *data / "gauge" / name).links, options);
    return load(scratch / "file");
  };
  const auto has = [](const std::string& bytes, const std::string& part) {
    return bytes.find(part) != std::string::npos;
  };
  CHECK(has(
      rewritten("lat.sample.l4444.scidac", {FileFormat::milc, {}, Rows::three, ByteOrder::little}),
      load(*data / "gauge/lat.sample.l4444").substr(84)));
  CHECK(has(rewritten("lat.sample.l4444", {FileFormat::ildg, FilePrecision::bits32}),
            "<suma>37affb9c</suma><sumb>2fc07bbf</sumb>"));
  const std::string nersc = rewritten("nersc.l8t4b3360", {FileFormat::nersc});
  CHECK(has(nersc, "CHECKSUM = b379560a\nEND_HEADER\n" +
                       load(*data / "gauge/nersc.l8t4b3360").substr(216)));
  CHECK(has(nersc, "PLAQUETTE = 0.5038664469"));
  CHECK(has(rewritten("l4448.nersc", {FileFormat::nersc, FilePrecision::bits32, Rows::two}),
            "CHECKSUM = b3be52b6"));
  CHECK(test::same_bits(read_gauge(context(), *data / "gauge/nersc.l8t4b3360"),
                        read_links(context(), *data / "gauge/nersc.l8t4b3360").links));
}
