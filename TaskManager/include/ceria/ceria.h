#pragma once

// The whole public interface of Ceria.

#include <ceria/Argument.h>
#include <ceria/Block.h>
#include <ceria/Config.h>
#include <ceria/DeviceInfo.h>
#include <ceria/Error.h>
#include <ceria/Extent.h>
#include <ceria/HTask.h>
#include <ceria/SchedTask.h>
#include <ceria/Stats.h>
#include <ceria/TaskGroup.h>
#include <ceria/TaskManager.h>
#include <ceria/Where.h>
