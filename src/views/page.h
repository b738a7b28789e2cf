#pragma once

#include <string>
#include <string_view>
#include <vector>

// A verb's JSON document as one HTML page that needs no other file. The scripts in page/ draw it.
namespace ulpine {

// What a page shows beyond the document. Each is JSON, from page_extras.h.
struct PageExtras {
  std::vector<std::string> pictures;
  std::vector<std::string> graphs;  // one for each suspect or finding, in the document's order
  std::string progress = "null";
};

std::string html_page(std::string_view verb, std::string_view document,
                      const PageExtras& extras = {});

// Whether html_page() wrote a file that begins so.
bool is_page(std::string_view text);

// Which verb printed this. Throws InputError if it is no JSON, or has no page.
std::string verb_of_document(std::string_view text);

}  // namespace ulpine
