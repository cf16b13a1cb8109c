#include "trace/modes.h"
