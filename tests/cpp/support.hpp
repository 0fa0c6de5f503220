#pragma once

#include <functional>
#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/error.hpp"
#include "passes/energy/energy.hpp"
#include "passes/pace/pace.hpp"
#include "passes/sustain/sustain.hpp"

namespace infermeter {

using energy_pass::Energy;
using pace_pass::Pacing;
using sustain_pass::Sustain;
using testing::ElementsAre;
using testing::HasSubstr;

// The message of the error that `action` throws.
template <typename Error = BadInput>
std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "nothing was thrown";
}

}  // namespace infermeter
