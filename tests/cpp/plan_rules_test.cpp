#include "plan/plan_file.hpp"
#include "support.hpp"

namespace infermeter {
namespace {

TEST(PlanRules, AllowAServerOnlyOnLoopback) {
  const auto check = [](const char* target) { require_harmless({"on", target}, "plan.toml"); };
  EXPECT_NO_THROW(check("local,fleet://127.0.0.1:4222/key,tvm-rpc://localhost:9190"));
  for (const char* target : {"fleet://fleet.invalid:4222/key", "local,tvm-rpc://tvm.invalid:9190"})
    EXPECT_THAT(error_of([&] { check(target); }), HasSubstr("a plan cannot give"));
}

}  // namespace
}  // namespace infermeter
