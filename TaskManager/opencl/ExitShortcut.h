#pragma once

namespace ceria::detail {

/// While one lives, `exit` ends the process before the drivers' libraries are unloaded, since one of them would wait
/// there for a kernel that may never end. The exit handlers and static destructors still run, the standard streams are
/// flushed, and the status is kept.
class ExitShortcut {
public:
    /// Call it before the first one is made. From then on every forked child takes the shortcut too, since no kernel of
    /// its parent's can end there. Throws `OutOfMemory` if the process can register no further exit handler.
    static void prepare();

    ExitShortcut();
    ExitShortcut(const ExitShortcut&) = delete;
    ExitShortcut& operator=(const ExitShortcut&) = delete;
    ~ExitShortcut();
};

} // namespace ceria::detail
