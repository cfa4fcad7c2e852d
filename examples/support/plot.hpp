// Plots as SVG files.
#pragma once

#include <cmath>
#include <string>
#include <vector>

namespace driver {

enum class Scale : unsigned char { linear, logarithmic };

/// Value i is drawn at x = first + i * step, but not past `last`. Values that the scale cannot show
/// are left out.
struct Panel {
  std::string x_label, y_label;
  std::vector<double> values;
  Scale scale = Scale::linear;
  double first = 0, step = 1, last = HUGE_VAL;
};

/// The panels side by side. The file appears only once it is complete.
void write_plot(const std::string& path, const std::string& title,
                const std::vector<Panel>& panels);

}  // namespace driver
