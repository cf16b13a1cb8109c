#include "rewrite/site_table.h"
