#pragma once

/* For --version: which OpenSSL this is, and who keeps it up to date. */
const char *tls_library_description(void);
