/* Guesses what a value is, from its form and its name. */
#pragma once

#include "load/import/sent_values.h"

/* Whether it is so unusual that two places do not have it by chance. */
bool is_like_token(struct slice text);

bool is_name_of_id(struct slice name);

/* These go by whole words, unlike redact_is_secret: a wrong guess here is a variable that the user
 * has to set, for a `keyword` or an `author`. */
bool is_name_of_credential(struct slice name);
bool is_credential(const struct sent_value *value);
