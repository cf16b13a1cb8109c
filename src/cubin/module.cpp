#include "cubin/module.h"
