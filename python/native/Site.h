#pragma once

namespace ceria::python {

/// A place in the Python program. `file` lasts as long as the process.
struct Site {
    const char* file = "Python";
    int line = 0;
};

/// The innermost line outside this package that the calling thread is running.
Site callers_site();

} // namespace ceria::python
