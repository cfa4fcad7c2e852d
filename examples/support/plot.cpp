#include "support/plot.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "stapler/io/file.hpp"

namespace driver {
namespace {

using stapler::detail::concat;

constexpr int panel_width = 460, height = 380;
constexpr double left = 76, right = panel_width - 16, top = 48, bottom = height - 50;

/// As XML text. What is not UTF-8, or not allowed in XML, is replaced.
std::string escaped(const std::string& raw) {
  using Json = nlohmann::json;
  const auto valid = Json::parse(Json(raw).dump(-1, ' ', false, Json::error_handler_t::replace))
                         .get<std::string>();
  std::string text;
  for (std::size_t i = 0; i < valid.size(); ++i) {
    const char c = valid[i];
    if (valid.compare(i, 3, "\xef\xbf\xbe") == 0 || valid.compare(i, 3, "\xef\xbf\xbf") == 0) {
      i += 2;
    } else if (c == '<' || c == '>' || c == '&') {
      text += concat("&#", int{c}, ';');
    } else {
      text += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
  }
  return text;
}

std::string label(double x, double y, const char* anchor, const std::string& text,
                  const std::string& more = "") {
  return concat("<text x='", x, "' y='", y, "' text-anchor='", anchor, "' ", more, '>',
                escaped(text), "</text>\n");
}

/// A range that begins and ends on ticks, which are 1, 2 or 5 times a power of ten apart.
struct Axis {
  double tick, low, high;

  Axis(double least, double most, double least_tick) {
    const double span = std::max({most - least, 1e-3 * std::fabs(most), 1e-12}) / 6;
    const double decade = std::pow(10, std::floor(std::log10(span)));
    tick = std::max(least_tick, decade * (span <= decade       ? 1
                                          : span <= 2 * decade ? 2
                                          : span <= 5 * decade ? 5
                                                               : 10));
    low = std::floor(least / tick) * tick;
    high = std::max(std::ceil(most / tick) * tick, low + tick);
  }

  int ticks() const { return static_cast<int>(std::lround((high - low) / tick)); }
  double place(double value, double from, double to) const {
    return from + (value - low) / (high - low) * (to - from);
  }
};

std::string draw(const Panel& panel) {
  const bool logarithmic = panel.scale == Scale::logarithmic;
  std::vector<std::pair<double, double>> points;
  for (std::size_t i = 0; i < panel.values.size(); ++i) {
    const double y = logarithmic ? std::log10(panel.values[i]) : panel.values[i];
    if (std::isfinite(y))
      points.emplace_back(std::min(panel.first + panel.step * static_cast<double>(i), panel.last),
                          y);
  }
  double least = points.empty() ? 0 : points[0].second;
  double most = least;
  for (const auto& point : points) {
    least = std::min(least, point.second);
    most = std::max(most, point.second);
  }
  const Axis across(panel.first,
                    panel.first + panel.step * (static_cast<double>(panel.values.size()) - 1),
                    panel.step);
  const Axis up(least, most, logarithmic ? 1 : 0);

  std::string svg;
  for (int i = 0; i <= across.ticks(); ++i) {
    const double value = across.low + i * across.tick;
    const double x = across.place(value, left, right);
    svg += concat("<path stroke='#ddd' d='M", x, ' ', top, 'V', bottom, "'/>\n",
                  label(x, bottom + 18, "middle", concat(value)));
  }
  for (int i = 0; i <= up.ticks(); ++i) {
    const double value = up.low + i * up.tick;
    const double y = up.place(value, bottom, top);
    svg += concat("<path stroke='#ddd' d='M", left, ' ', y, 'H', right, "'/>\n",
                  label(left - 6, y + 4, "end", concat(logarithmic ? std::pow(10, value) : value)));
  }
  for (const auto& [x, y] : points)
    svg += concat("<circle r='3.5' fill='#1f5fa8' cx='", across.place(x, left, right), "' cy='",
                  up.place(y, bottom, top), "'/>\n");
  return svg + label((left + right) / 2, height - 12, "middle", panel.x_label) +
         label(-(top + bottom) / 2, 18, "middle", panel.y_label, "transform='rotate(-90)'");
}

}  // namespace

void write_plot(const std::string& path, const std::string& title,
                const std::vector<Panel>& panels) {
  const int width = panel_width * static_cast<int>(panels.size());
  std::string svg =
      concat("<svg xmlns='http://www.w3.org/2000/svg' width='", width, "' height='", height,
             "' font-family='sans-serif' font-size='13'>\n<rect width='100%' height='100%' "
             "fill='white'/>\n",
             label(width / 2.0, 24, "middle", title, "font-size='15'"));
  for (std::size_t i = 0; i < panels.size(); ++i)
    svg += concat("<g transform='translate(", i * panel_width, ")'>\n", draw(panels[i]), "</g>\n");
  stapler::detail::OutputFile file(path);
  file.write(svg + "</svg>\n", 0);
  file.commit();
}

}  // namespace driver
