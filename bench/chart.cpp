#include "bench/chart.hpp"

#include <fstream>

namespace holdfast::bench {
namespace {

// Widths and heights are in pixels.
constexpr size_t panel_width = 390;
constexpr size_t name_width = 92;
constexpr double max_bar_width = 226;
constexpr size_t line_height = 22;
constexpr size_t panel_columns = 2;

// The background is transparent, so each colour has a contrast ratio of about 4:1 against both
// white and black.
constexpr std::string_view chart_style =
    "text{font:13px system-ui,sans-serif;fill:#747d88}.title{font-weight:600}"
    "rect{fill:#747d88}.holdfast rect,.holdfast text{fill:#2a7ae2;font-weight:600}"
    ".baseline rect{fill:none;stroke:#747d88;stroke-dasharray:3 2}";

std::string_view get_style_class(ServerKind kind) {
  if (kind == ServerKind::holdfast) return "holdfast";
  return kind == ServerKind::baseline ? "baseline" : "peer";
}

std::string draw_panel(const ChartPanel& panel, size_t left, size_t top) {
  const double max_rate = std::ranges::max(panel.bars, {}, &ChartPanel::Bar::rate).rate;
  std::string svg =
      std::format("<g transform='translate({} {})'>\n<text class='title' y='16'>{}</text>\n", left,
                  top, panel.title);
  size_t y = 4;
  for (const auto& [program, rate] : panel.bars) {
    y += line_height;
    const double bar_width = max_bar_width * rate / max_rate;
    svg += std::format(
        "<g class='{}' transform='translate({} {})'><text x='-8' y='12' text-anchor='end'>{}</text>"
        "<rect width='{:.0f}' height='15' rx='2'/><text x='{:.0f}' y='12'>{}</text></g>\n",
        get_style_class(program.kind), name_width, y, program.name, bar_width, bar_width + 6,
        format_value(rate, Unit::rate));
  }
  return svg + "</g>\n";
}

}  // namespace

void write_chart(const std::vector<ChartPanel>& panels, const fs::path& file) {
  if (panels.empty()) {
    throw_error("--chart requires one of the scenarios cycle, renew, fill and single");
  }
  const size_t panel_height = (panels[0].bars.size() + 2) * line_height;
  const size_t width = panel_columns * panel_width;
  const size_t bottom = (panels.size() + panel_columns - 1) / panel_columns * panel_height;
  std::ofstream out(file);
  out << std::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}' "
      "role='img'>\n<title>Operations per second</title>\n<style>{2}</style>\n",
      width, bottom + line_height, chart_style);
  for (size_t i = 0; i < panels.size(); ++i) {
    out << draw_panel(panels[i], i % panel_columns * panel_width, i / panel_columns * panel_height);
  }
  out << std::format(
      "<text y='{}'>Operations per second on one core; each panel has its own scale. The baseline "
      "replies without parsing.</text>\n</svg>\n",
      bottom + 12);
  if (!out.flush()) throw_error("cannot write {}", file.string());
}

}  // namespace holdfast::bench
