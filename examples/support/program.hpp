// The command line and the output that all drivers share. CLI11 and nlohmann-json stay behind this
// header, so that nvcc does not parse them for every driver.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "stapler/comm/ranks.hpp"
#include "stapler/lattice/geometry.hpp"

namespace driver {

using Value =
    std::variant<std::string, std::int64_t, double, stapler::Extents, std::vector<double>,
                 std::vector<bool>, std::vector<std::int64_t>, std::vector<std::vector<double>>>;
/// Named results, in the order in which they are shown.
using Record = std::vector<std::pair<std::string, Value>>;

class Program {
 public:
  Program(const std::string& name, const std::string& description);
  ~Program();
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  Program(Program&&) = delete;
  Program& operator=(Program&&) = delete;

  /// The variable's value is the default. A name without dashes is a required argument.
  template <class T>
  void option(const std::string& name, T& value, const std::string& help);
  void option(const std::string& name, std::optional<stapler::Extents>& extents,
              const std::string& help);
  void flag(const std::string& name, bool& value, const std::string& help);

  template <class T>
  void choice(const std::string& name, T& value,
              const std::vector<std::pair<std::string, T>>& choices, const std::string& help) {
    std::vector<std::string> words;
    std::string initial;
    for (const auto& [word, meaning] : choices) {
      words.push_back(word);
      if (meaning == value) initial = word;
    }
    choose(name, words, initial, help,
           [&value, choices](std::size_t i) { value = choices[i].second; });
  }

  bool given(const std::string& name) const;

  /// Starts MPI if a launcher started the program, parses the arguments and calls `body`. Only rank
  /// 0 prints. A failure becomes one line on stderr and status 1 or 2.
  int run(int argc, char** argv, const std::function<void()>& body);

  /// For use within run().
  const stapler::Ranks& ranks() const;

  /// Prints the results as a table or, with --json, as one object. `rows` go under "results".
  void print(const Record& record, const std::vector<Record>& rows = {}) const;

  /// The same for series of numbers or truths: as arrays, or as columns beside one named `index`,
  /// which counts from `first`.
  void print_series(Record record, const std::string& index, const Record& series,
                    int first = 0) const;

  /// The same for rows of numbers, which go under "rows".
  void print_rows(Record record, const std::vector<std::string>& columns,
                  const std::vector<std::vector<double>>& rows) const;

 private:
  void choose(const std::string& name, const std::vector<std::string>& words,
              const std::string& initial, const std::string& help,
              const std::function<void(std::size_t)>& set);

  struct State;
  std::unique_ptr<State> state_;
};

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }
  /// ", 3 min left", when this fraction of the work is done.
  std::string left(double fraction) const;

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// Replaces the line of progress on stderr, if that is a terminal. Empty text clears it.
void show_progress(const std::string& text);

/// Throws an InvalidArgument.
void refuse_if(bool wrong, const char* cause);

/// Throws if two of the paths name the same file. Empty ones are passed over.
void require_different_files(const std::vector<std::string>& paths);

}  // namespace driver
