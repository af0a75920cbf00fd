#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>

namespace ceria::detail {

/// The names that a source gives an initialiser outside its functions, and nowhere declares without one. PTX cannot
/// tell, since it leaves out an initialiser of zeros.
std::set<std::string, std::less<>> initialised_names(std::string_view source);

} // namespace ceria::detail
