#include <gtest/gtest.h>

#include <set>

#include "frontends/onnx/schemas/own_operators.h"
#include "ir/operator_table.h"
#include "reference/ops/families.h"
#include "reference/schedule.h"

namespace ulpine {
namespace {

TEST(KernelTable, EachKernelHasARowInTheOperatorTable) {
  std::set<const Kernel*> reached;
  for (const std::string_view domain :
       {std::string_view(), kOwnDomain, kMicrosoftDomain, kMlDomain}) {
    for (const OpFacts& row : operator_rows(domain)) {
      const Node node{.op = std::string(row.name), .domain = std::string(domain)};
      const Kernel* kernel = find_kernel(node);
      reached.insert(kernel);
      // Only a kernel can pass on the rounding of its operands.
      EXPECT_TRUE(kernel != nullptr || !only_moves(node)) << row.name;
    }
  }
  for (const auto& [name, kernel] : kernel_table().all()) {
    EXPECT_TRUE(reached.contains(&kernel)) << name;
  }
}

}  // namespace
}  // namespace ulpine
