#pragma once

// The whole public interface of Ceria, except for native functions, which need <ceria/opencl.h> or <ceria/cuda.h>.

#if __cplusplus < 202002L
#error "Ceria needs C++20: compile with -std=c++20."
#else
#include <ceria/Argument.h>
#include <ceria/Arguments.h>
#include <ceria/Block.h>
#include <ceria/Box.h>
#include <ceria/Buffer.h>
#include <ceria/Config.h>
#include <ceria/DeviceInfo.h>
#include <ceria/Error.h>
#include <ceria/Extent.h>
#include <ceria/HTask.h>
#include <ceria/Image.h>
#include <ceria/ImageFormat.h>
#include <ceria/ImageSampler.h>
#include <ceria/Recording.h>
#include <ceria/Reduce.h>
#include <ceria/SchedTask.h>
#include <ceria/Stats.h>
#include <ceria/Symbol.h>
#include <ceria/Tag.h>
#include <ceria/TaskGroup.h>
#include <ceria/TaskManager.h>
#include <ceria/TaskSetters.h>
#include <ceria/Tile.h>
#include <ceria/View.h>
#include <ceria/Where.h>
#include <ceria/trace.h>
#endif

/// @namespace ceria
/// Tasks on the cores and devices of one machine.
