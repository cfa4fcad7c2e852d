#include "support/program.hpp"

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <csignal>
#include <filesystem>
#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>

#include "stapler/comm/world.hpp"

namespace driver {
namespace {

using Json = nlohmann::ordered_json;
using stapler::detail::concat;

template <class T>
constexpr bool is_list = false;
template <class T>
constexpr bool is_list<std::vector<T>> = true;

Json to_json(const Record& record) {
  Json object = Json::object();
  for (const auto& [key, value] : record) {
    object[key] = std::visit(
        [](const auto& item) -> Json {
          if constexpr (std::is_same_v<decltype(item), const stapler::Extents&>) {
            return std::vector<int>(item.begin(), item.end());
          } else {
            return item;
          }
        },
        value);
  }
  return object;
}

std::string to_text(const Value& value, int digits) {
  return std::visit(
      [&](const auto& item) -> std::string {
        if constexpr (std::is_same_v<decltype(item), const stapler::Extents&>) {
          return stapler::to_string(item);
        } else if constexpr (std::is_same_v<decltype(item), const std::vector<double>&>) {
          std::string lines;
          for (std::size_t i = 0; i < item.size(); ++i) {
            lines += concat('\n', std::setw(8), i + 1, "  ", std::setprecision(digits), item[i]);
          }
          return lines;
        } else if constexpr (!is_list<std::decay_t<decltype(item)>>) {
          return concat(std::setprecision(digits), item);
        } else {
          return Json(item).dump();
        }
      },
      value);
}

/// The columns are those of the longest row; the others may end early.
void print_table(const std::vector<Record>& rows, int digits) {
  std::vector<std::vector<std::string>> lines(1);
  for (const Record& row : rows) {
    lines.emplace_back();
    for (const auto& [key, value] : row) {
      const std::size_t column = std::ranges::find(lines[0], key) - lines[0].begin();
      if (column == lines[0].size()) lines[0].push_back(key);
      lines.back().resize(std::max(lines.back().size(), column + 1));
      lines.back()[column] = to_text(value, digits);
    }
  }
  std::vector<std::size_t> widths(lines[0].size());
  for (const auto& line : lines) {
    for (std::size_t i = 0; i < line.size(); ++i) widths[i] = std::max(widths[i], line[i].size());
  }
  for (const auto& line : lines) {
    std::cout << '\n'
              << std::left << std::setw(static_cast<int>(widths[0])) << line[0] << std::right;
    for (std::size_t i = 1; i < line.size(); ++i)
      std::cout << std::setw(static_cast<int>(widths[i]) + 2) << line[i];
  }
  std::cout << '\n';
}

/// Last first, as CLI11 wants them. It would take -.5 for a flag.
std::vector<std::string> arguments(int argc, char** argv) {
  std::vector<std::string> words;
  for (int i = argc - 1; i > 0; --i) {
    words.emplace_back(argv[i]);
    if (words.back().starts_with("-.")) words.back().insert(1, "0");
  }
  return words;
}

}  // namespace

struct Program::State {
  CLI::App app;
  bool json = false;
  std::unique_ptr<stapler::World> world;
};

Program::Program(const std::string& name, const std::string& description)
    : state_(std::make_unique<State>()) {
  state_->app.name(name)->description(description);
  flag("--json", state_->json, "Print one JSON object in place of the table");
}

Program::~Program() = default;

template <class T>
void Program::option(const std::string& name, T& value, const std::string& help) {
  CLI::Option* option = state_->app.add_option(name, value, help);
  if (name[0] != '-') option->required();
  if constexpr (std::is_arithmetic_v<T>) option->capture_default_str();
  if constexpr (std::is_same_v<T, std::string>) {
    // An unset shell variable must not pass for an absent flag.
    option->check([](const std::string& text) { return text.empty() ? "the name is empty" : ""; });
  }
  if constexpr (std::is_integral_v<T> || std::is_same_v<T, std::optional<int>> ||
                std::is_same_v<T, std::vector<int>>) {
    // CLI11 would wrap a negative number around, and take 010 for eight.
    option->transform([](const std::string& text) {
      if (text.empty() || text.find_first_not_of("0123456789") != std::string::npos) {
        throw CLI::ValidationError("must be a whole number, 0 or more, not " + text);
      }
      return text.substr(std::min(text.find_first_not_of('0'), text.size() - 1));
    });
  }
}

template void Program::option(const std::string&, std::optional<int>&, const std::string&);
template void Program::option(const std::string&, int&, const std::string&);
template void Program::option(const std::string&, std::uint32_t&, const std::string&);
template void Program::option(const std::string&, std::uint64_t&, const std::string&);
template void Program::option(const std::string&, double&, const std::string&);
template void Program::option(const std::string&, std::string&, const std::string&);
template void Program::option(const std::string&, std::vector<double>&, const std::string&);
template void Program::option(const std::string&, std::vector<int>&, const std::string&);
template void Program::option(const std::string&, std::vector<std::string>&, const std::string&);

void Program::option(const std::string& name, std::optional<stapler::Extents>& extents,
                     const std::string& help) {
  const auto set = [&extents](const std::array<int, 4>& n) {
    extents = {{n[0], n[1], n[2], n[3]}};
  };
  state_->app.add_option_function<std::array<int, 4>>(name, set, help)->type_name("X Y Z T");
}

void Program::flag(const std::string& name, bool& value, const std::string& help) {
  state_->app.add_flag(name, value, help);
}

void Program::choose(const std::string& name, const std::vector<std::string>& words,
                     const std::string& initial, const std::string& help,
                     const std::function<void(std::size_t)>& set) {
  const auto choose = [words, set](const std::string& word) {
    set(std::ranges::find(words, word) - words.begin());
  };
  state_->app.add_option_function<std::string>(name, choose, help)
      ->transform(CLI::IsMember(words, CLI::ignore_case))
      ->default_str(initial);
}

bool Program::given(const std::string& name) const { return state_->app.count(name) > 0; }

const stapler::Ranks& Program::ranks() const { return state_->world->ranks(); }

int Program::run(int argc, char** argv, const std::function<void()>& body) {
  auto& world = state_->world;
  const auto fail = [&](std::string cause, int status) {
    if (world && world->all_failed() && ranks().rank() != 0) return status;
    show_progress("");
    std::ranges::replace(cause, '\n', ' ');
    std::cerr << state_->app.get_name() + ": " + cause + '\n';
    return status;
  };
  std::signal(SIGXFSZ, SIG_IGN);  // a file size limit is then an error like a full disk
  try {
    world = std::make_unique<stapler::World>();
    if (ranks().rank() != 0) std::cout.setstate(std::ios::failbit);
    state_->app.parse(arguments(argc, argv));
    body();
    return std::cout.flush() || ranks().rank() != 0 ? 0
                                                    : fail("cannot write the results to stdout", 1);
  } catch (const CLI::Success& help) {
    return state_->app.exit(help);
  } catch (const CLI::ParseError& error) {
    return fail(concat(error.what(), " (see --help)"), 2);
  } catch (const std::bad_alloc&) {
    return fail("out of host memory", 1);
  } catch (const std::exception& error) {
    return fail(error.what(), 1);
  }
}

void Program::print(const Record& record, const std::vector<Record>& rows) const {
  show_progress("");
  if (state_->json) {
    Json object = to_json(record);
    for (const Record& row : rows) object["results"].push_back(to_json(row));
    std::cout << object.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n';
    return;
  }
  for (const auto& [key, value] : record) {
    const bool rate = key == "seconds" || key.ends_with("_gbs") || key == "gflops" ||
                      key == "error" || key == "residual";
    std::cout << std::left << std::setw(16) << key << to_text(value, rate ? 4 : 15) << '\n';
  }
  if (!rows.empty()) print_table(rows, 4);
}

void Program::print_series(Record record, const std::string& index, const Record& series,
                           int first) const {
  if (state_->json) record.append_range(series);
  print(record);
  if (state_->json) return;
  const Json columns = to_json(series);
  std::vector<Record> rows(columns.front().size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    rows[i].emplace_back(index, static_cast<std::int64_t>(first + i));
    for (const auto& [key, values] : columns.items()) {
      const Json& item = values[i];
      rows[i].emplace_back(key, item.is_boolean() ? Value(std::string(item == true ? "yes" : "no"))
                                : std::isnan(item.get<double>()) ? Value(std::string("-"))
                                                                 : Value(item.get<double>()));
    }
  }
  if (!rows.empty()) print_table(rows, 12);
}

void Program::print_rows(Record record, const std::vector<std::string>& columns,
                         const std::vector<std::vector<double>>& rows) const {
  if (state_->json) record.emplace_back("rows", rows);
  print(record);
  if (state_->json) return;
  std::vector<Record> lines(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (std::size_t j = 0; j < columns.size(); ++j) lines[i].emplace_back(columns[j], rows[i][j]);
  }
  print_table(lines, 12);
}

std::string Stopwatch::left(double fraction) const {
  if (!(fraction > 0)) return "";
  const double rest = seconds() * (1 - fraction) / fraction;
  return rest < 100    ? concat(", ", std::lround(rest), " s left")
         : rest < 6000 ? concat(", ", std::lround(rest / 60), " min left")
                       : concat(", ", std::lround(rest / 3600), " h left");
}

void refuse_if(bool wrong, const char* cause) {
  if (wrong) throw stapler::InvalidArgument(cause);
}

void show_progress(const std::string& text) {
  if (isatty(STDERR_FILENO) != 0) std::cerr << '\r' << text << "\033[K" << std::flush;
}

void require_different_files(const std::vector<std::string>& paths) {
  std::vector<std::filesystem::path> seen;
  for (const std::string& path : paths) {
    if (path.empty()) continue;
    const auto file = std::filesystem::weakly_canonical(std::filesystem::absolute(path));
    if (std::ranges::contains(seen, file)) {
      throw stapler::InvalidArgument(
          path + " is named twice: an output would replace the input or another output");
    }
    seen.push_back(file);
  }
}

}  // namespace driver
