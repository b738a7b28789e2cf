#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// A verb's JSON document as one HTML page that needs no other file. The scripts here draw it.
namespace ulpine {

// Of a campaign, so far.
struct TestCounts {
  int64_t tests = 0;
  int64_t failed = 0;
  int64_t kept = 0;  // they made a pass do something new
};

// What a page shows beyond the document. The strings are JSON, from extras.h.
struct PageExtras {
  std::vector<std::string> pictures;
  std::vector<std::string> graphs;   // one for each suspect or finding, in the document's order
  std::vector<TestCounts> progress;  // at even steps
};

std::string html_page(std::string_view verb, std::string_view document, const PageExtras& extras);

// Whether html_page() wrote a file that begins so.
bool is_page(std::string_view text);

// The verb whose page shows this document. Throws InputError if it is no JSON, or has no page.
std::string page_for_document(std::string_view text);

}  // namespace ulpine
