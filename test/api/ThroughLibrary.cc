// A library that uses Ceria, for a program that does not link Ceria itself. The C library then comes first in the
// loader's search, so Ceria's own `exit` is never called.

#include <ceria/ceria.h>

#include <cstdlib>

/// Ends the process with status 0 from a task that a static manager's destructor would wait for.
[[gnu::visibility("default")]] void exit_from_a_task() {
    static ceria::TaskManager manager;
    manager.create_task([] { std::exit(0); }).spawn().wait();
}
