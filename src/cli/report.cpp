#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/files.h"
#include "cli/common_options.h"
#include "cli/console.h"
#include "cli/each_model.h"
#include "cli/report_option.h"
#include "judge/folders/case_io.h"
#include "judge/folders/find_models.h"
#include "judge/judge.h"
#include "views/json.h"
#include "views/page_extras.h"
#include "views/printable.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;
using Text = const std::string&;

constexpr std::string_view kPageName = "report.html";
constexpr int kRetries = 3;

struct ReportFlags {
  fs::path source;
  fs::path page;
  Limits limits;
  bool json = false;
  bool trust = false;
};

struct Contents {
  std::string verb;
  std::string document;
  PageExtras extras;
  bool some_refused = false;
};

Contents from_document(const fs::path& file) {
  std::string document = read_text(file);
  std::string verb = naming(file.string(), [&] { return verb_of_document(document); });
  return {std::move(verb), std::move(document)};
}

Contents from_campaign(const fs::path& folder) {
  Store store(folder);
  return {"fuzz", campaign_json(report_of(store, {})), campaign_extras(store)};
}

Contents by_checking(std::span<const std::string> folders, const ReportFlags& flags) {
  Runtime runtime(flags.limits, folders.size());
  Gallery gallery;
  const Report report =
      for_each_model(folders, {}, runtime, [&](Text folder, const ShowStep& show) {
        const Case test_case = load_case(folder, {}, {flags.trust});
        show("checking");
        std::vector<BackendTrial> trials =
            judge(test_case, runtime, {.keeps_assessments = true}).trials;
        gallery.add(folder, test_case, trials, runtime);
        return trials;
      });
  return {"check", check_json(report), gallery.extras(), exit_status(report) == kBadInput};
}

Contents from_case(Text folder, const ReportFlags& flags) {
  name_unread_files(folder, {});
  const Case test_case = load_case(folder, {}, {flags.trust});
  // Outputs that were made or stored elsewhere say nothing of the model's parts.
  if (test_case.backends.empty() || test_case.samples.front().expected) {
    return by_checking(std::span(&folder, 1), flags);
  }
  Runtime runtime(flags.limits, 1);
  BisectReport report{runtime.environment(), folder};
  Progress progress;
  for (const BackendSpec& backend : test_case.backends) {
    progress.show("running the case on " + to_string(backend));
    Examiner examiner(test_case, backend, runtime, kRetries);
    report.searches.push_back(naming(folder, [&] { return bisect(examiner, {}); }));
  }
  return {"bisect", bisect_json(report), bisect_extras(report, test_case, runtime)};
}

Contents contents_of(const fs::path& source, const ReportFlags& flags) {
  if (!fs::is_directory(source) && extension_of(source).starts_with(".onnx")) {
    throw InputError(fmt::format("{} is a model, and holds no results", source.string()),
                     "ulpine check MODEL --html FILE judges it and writes a page");
  }
  if (!fs::is_directory(source)) return from_document(source);
  if (Store::exists_in(source)) return from_campaign(source);
  for (const char* name : {"precision.json", "drift.json", "scan.json", "bench.json"}) {
    if (fs::exists(source / name)) return from_document(source / name);
  }
  if (is_saved_case(source)) return from_case(source, flags);
  std::vector<std::string> cases = find_models(std::vector{source.string()});
  std::erase_if(cases, [](Text path) { return !is_saved_case(path); });
  if (!cases.empty()) return by_checking(cases, flags);
  throw InputError(fmt::format("{} holds no results of ulpine's", source.string()),
                   "name a folder that a verb wrote with -o, or a file of its --json");
}

ExitStatus report(const ReportFlags& flags) {
  fs::path page = flags.page;
  if (page.empty()) {
    page = fs::is_directory(flags.source) ? flags.source / kPageName
                                          : fs::path(flags.source).replace_extension(".html");
  }
  if (!fs::exists(flags.source)) refuse("{} does not exist", flags.source.string());
  if (flags.page.empty() && !fs::is_directory(flags.source) &&
      (!fs::is_regular_file(flags.source) || flags.source.parent_path() == "/dev")) {
    refuse("name the page for {} with --html", flags.source.string());
  }
  require_page_place(page);
  const auto [verb, document, extras, some_refused] = contents_of(flags.source, flags);
  write_page(page, verb, document, extras);

  using Json = nlohmann::ordered_json;
  const Json summary = {{"format", 1}, {"verb", verb}, {"path", page.string()}};
  print((flags.json ? summary.dump(2, ' ', true, Json::error_handler_t::replace)
                    : printable("wrote " + page.string())) +
        "\n");
  return some_refused ? kBadInput : kAllOk;
}

std::vector<Option> own_options(ReportFlags& flags) {
  Option html = html_option(flags.page);
  html.help = "The page to write. Default: DIR/report.html";
  return {{.names = "DIR",
           .value = "DIR",
           .help = "A folder that a verb wrote with -o, or a file of its --json",
           .take = [&](Text text) { flags.source = text; },
           .required = true},
          html,
          {"-o,--out", "DIR", "Write report.html there; a name that ends in .html is the page",
           [&](Text text) {
             flags.page =
                 extension_of(text) == ".html" ? fs::path(text) : fs::path(text) / kPageName;
           }},
          trust_option(flags.trust),
          json_option(flags.json)};
}

}  // namespace

Verb report_verb() {
  const auto flags = std::make_shared<ReportFlags>();
  return {"report", "Show a result as one page that works offline",
          "  ulpine report bug/\n"
          "  ulpine report campaign/ --html findings.html\n"
          "  ulpine report results.json",
          concatenated({own_options(*flags), limit_options(flags->limits)}),
          [flags] { return report(*flags); }};
}

}  // namespace ulpine
