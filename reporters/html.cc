#include "reporters/html.h"

#include <optional>
#include <string_view>

#include "reporters/escaping.h"
#include "reporters/explanation.h"
#include "reporters/pictures.h"
#include "reporters/source.h"
#include "reporters/stacks.h"
#include "reporters/summary.h"
#include "reporters/vocabulary.h"
#include "runtime/support/text.h"

namespace devsan::report {
namespace {

constexpr std::string_view kStyleSheet = R"css(
:root { color-scheme: light dark; --bad: #d1342f; --warn: #b26b00; --line: #8884; --soft: #8881; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1000px; margin: 2em auto; padding: 0 1em; }
h1 { font-size: 1.4em; margin: 0; }
h2 { font-size: 1.1em; margin: 0; overflow-wrap: anywhere; }
p, ul { margin: .3em 0; overflow-wrap: anywhere; }
input { font: inherit; width: 60%; padding: .4em; margin: 1em 1em 0 0; }
article { margin: 1em 0; padding: 1em; border: 1px solid var(--line); border-left: 5px solid var(--tone); }
.error, .unchecked { --tone: var(--bad); }
.warning { --tone: var(--warn); }
.note { --tone: var(--line); }
.tag { color: var(--tone); font-weight: 600; }
section { margin-top: .9em; }
pre, code, svg text { font: 12.5px/1.5 ui-monospace, monospace; }
pre { margin: .3em 0; padding: .4em 0; background: var(--soft); overflow-x: auto; }
mark { display: block; color: inherit; background: color-mix(in srgb, var(--tone) 20%, transparent); }
.help { margin-top: .9em; padding: .5em .7em; background: #2a91; border-left: 3px solid #2a9; }
figure { display: inline-block; vertical-align: top; margin: .8em 1em 0 0; max-width: min(440px, 100%); }
figcaption { opacity: .75; font-size: .9em; }
svg { max-width: 100%; fill: currentColor; }
.whole { fill: #58b6; }
.bad { fill: var(--tone); }
.access { fill: Canvas; stroke: var(--tone); }
.freed, .missing { fill: Canvas; stroke: #888; stroke-dasharray: 4 3; }
)css";

constexpr std::string_view kScript = R"js(
const filter = document.getElementById('filter');
filter.addEventListener('input', () => {
  const words = filter.value.toLowerCase().split(/\s+/);
  const entries = [...document.querySelectorAll('article')];
  for (const entry of entries) {
    entry.hidden = !words.every(word => entry.textContent.toLowerCase().includes(word));
  }
  const shown = entries.filter(entry => !entry.hidden).length;
  document.getElementById('shown').textContent = `${shown} of ${entries.length} shown`;
});
)js";

std::string Element(std::string_view name, std::string_view text) {
  return Concat('<', name, '>', EscapeMarkup(text), "</", name, ">\n");
}

std::string SourceAround(const Frame& frame, uint32_t context) {
  std::string lines;
  for (uint64_t number = frame.line > context ? frame.line - context : 1;
       number <= uint64_t{frame.line} + context; ++number) {
    const std::optional<SourceLine> line =
        ReadSourceLine({.file = frame.file, .line = static_cast<uint32_t>(number)});
    if (!line) continue;
    const std::string digits = Concat(number);
    const std::string text = Concat(std::string(digits.size() < 5 ? 5 - digits.size() : 0, ' '),
                                    digits, "  ", EscapeMarkup(line->text));
    lines += number == frame.line ? Concat("<mark>", text, "</mark>") : text + '\n';
  }
  return lines.empty() ? "" : Concat("<pre>", lines, "</pre>\n");
}

std::string Place(const Passage& passage, uint32_t context, const Style& style) {
  std::string html;
  for (const std::string& detail : passage.details) html += Element("p", detail);
  const Frame* blamed = BlamedFrame(passage.stack);
  if (blamed == nullptr) return html;
  html += SourceAround(*blamed, context);
  for (const Frame& frame : passage.stack)
    Append(html, "<div>", Element("code", DisplayFrame(frame, style)), "</div>");
  return html;
}

std::string Article(std::string_view tone, std::string_view kind, const Explanation& explanation,
                    const std::vector<Picture>& pictures, const Style& style) {
  std::string html =
      Concat(R"(<article class=")", tone, R"("><div class="tag">)", tone, " · ", kind, "</div>\n",
             Element("h2", explanation.headline.text), Place(explanation.headline, 2, style));
  for (const Picture& picture : pictures)
    Append(html, "<figure>", picture.svg, Element("figcaption", picture.caption), "</figure>");
  for (const Passage& note : explanation.notes)
    Append(html, "<section>", Element("b", note.text), Place(note, 0, style), "</section>\n");
  for (const std::string& help : explanation.help)
    Append(html, R"(<p class="help">)", EscapeMarkup(help), "</p>\n");
  return html + "</article>\n";
}

}  // namespace

std::string AsHtml(const Report& report, const Style& style) {
  const std::string title = Concat(BaseName(report.summary.program), ": ", SummaryHeadline(report));
  std::string html = Concat(
      "<!DOCTYPE html>\n",
      R"(<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">)",
      Element("title", title), "<style>", kStyleSheet, "</style>\n", Element("h1", title), "<ul>");
  for (const std::string& detail : SummaryDetails(report)) html += Element("li", detail);
  html +=
      R"(</ul><input id="filter" type="search" aria-label="Filter" placeholder="Filter by kind, kernel, file or any other word"><output id="shown"></output>)";
  for (const Severity severity : {Severity::kError, Severity::kWarning}) {
    for (const Bug& bug : report.bugs) {
      if (bug.severity == severity)
        html += Article(NameOf(severity), NameOf(bug.kind), Explain(bug, style),
                        Pictures(bug, style), style);
    }
  }
  for (const Remark& remark : report.remarks) {
    html += Article(remark.IsGap() ? "unchecked" : "note", NameOf(remark.kind),
                    Explain(remark, style), {}, style);
  }
  return Concat(html, "<script>", kScript, "</script></html>\n");
}

}  // namespace devsan::report
