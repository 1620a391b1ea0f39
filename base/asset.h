/* The .html, .css and .js files of the source folders are built into the binary. */
#pragma once

/* Declares one as a string, by its path: ASSET(load_page_report_css) declares
 * asset_load_page_report_css, which holds load/report/page/report.css. */
#define ASSET(path) extern const char asset_##path[]
