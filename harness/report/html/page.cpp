#include "harness/report/html/page.hpp"

#include <array>
#include <span>
#include <string_view>

namespace fatkernel {
namespace {

constexpr std::string_view skeleton =
#include "harness/report/html/assets/page.html.inc"
    ;

// A literal for each file, as compilers need not take one of over 64 KiB.
constexpr std::array styles = {
#include "harness/report/html/assets/theme.css.inc"
    ,
#include "harness/report/html/assets/layout.css.inc"
    ,
#include "harness/report/html/assets/tables.css.inc"
    ,
#include "harness/report/html/assets/charts.css.inc"
    ,
};

// They make one module, so each sees the others' names. The last one starts the page.
constexpr std::array scripts = {
#include "harness/report/html/assets/dom.js.inc"
    ,
#include "harness/report/html/assets/format.js.inc"
    ,
#include "harness/report/html/assets/table.js.inc"
    ,
#include "harness/report/html/assets/findings.js.inc"
    ,
#include "harness/report/html/assets/strategies.js.inc"
    ,
#include "harness/report/html/assets/units.js.inc"
    ,
#include "harness/report/html/assets/trace.js.inc"
    ,
#include "harness/report/html/assets/paint.js.inc"
    ,
#include "harness/report/html/assets/tooltip.js.inc"
    ,
#include "harness/report/html/assets/time_axis.js.inc"
    ,
#include "harness/report/html/assets/track_view.js.inc"
    ,
#include "harness/report/html/assets/legend.js.inc"
    ,
#include "harness/report/html/assets/timelines.js.inc"
    ,
#include "harness/report/html/assets/plan.js.inc"
    ,
#include "harness/report/html/assets/overview.js.inc"
    ,
#include "harness/report/html/assets/mixes.js.inc"
    ,
#include "harness/report/html/assets/sweep_chart.js.inc"
    ,
#include "harness/report/html/assets/sweeps.js.inc"
    ,
#include "harness/report/html/assets/studies.js.inc"
    ,
#include "harness/report/html/assets/context.js.inc"
    ,
#include "harness/report/html/assets/shell.js.inc"
    ,
#include "harness/report/html/assets/main.js.inc"
    ,
};

std::string joined(std::span<const char* const> files) {
  std::string text;
  for (const char* file : files) text += file;
  return text;
}

}  // namespace

std::string format_page(const std::filesystem::path& folder) {
  std::string page;
  std::string_view rest = skeleton;
  // Only the skeleton is searched, since a user's name may look like a marker.
  const auto fill = [&](std::string_view marker, const std::string& text) {
    const std::size_t place = rest.find(marker);
    page.append(rest.substr(0, place)).append(text);
    rest.remove_prefix(place + marker.size());
  };
  fill("{{styles}}", joined(styles));
  fill("{{data}}", format_page_data(folder));
  fill("{{scripts}}", joined(scripts));
  return page.append(rest);
}

}  // namespace fatkernel
