#pragma once

#include <functional>
#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/error.hpp"

namespace infermeter {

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
