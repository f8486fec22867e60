// A library that does nothing but depend on libcurl. That has auditwheel put libcurl in the wheel, under a
// name that only this file then knows.

#include <curl/curl.h>

extern "C" [[gnu::visibility("default")]] const char* stoker_curl_version() { return curl_version(); }
