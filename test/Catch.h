#pragma once

// Catch2 2.13 and 3 under one name.
#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <stdexcept>
#include <string>
#include <string_view>

namespace ceria::test {

/// The message of the `E` that `action` throws. Any other outcome fails the test.
template <class E, class Action>
std::string message_of(Action action) {
    try {
        action();
    } catch (const E& error) {
        return error.what();
    }
    throw std::logic_error("nothing was thrown");
}

} // namespace ceria::test

/// Checks that `text` holds `part`, and shows both if it does not.
#define CHECK_HOLDS(text, part)                                                                                        \
    do {                                                                                                               \
        const std::string held_text(text);                                                                             \
        const std::string held_part(part);                                                                             \
        CAPTURE(held_text, held_part);                                                                                 \
        CHECK(held_text.find(held_part) != std::string::npos);                                                         \
    } while (false)
