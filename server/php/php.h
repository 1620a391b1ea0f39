/* Running a PHP application: its files, its scripts and its front controller. */
#pragma once

#include "server/request/handler.h"

const struct handler *php_handler(struct route_builder *builder);
