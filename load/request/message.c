#include "load/request/message.h"

static struct cookie_url url_of(const struct http_request *request)
{
    return (struct cookie_url){request->head.authority, request->head.target, request->is_https};
}

int request_add_cookies(struct http_request *request, const struct cookie_jar *jar,
                        struct arena *arena)
{
    struct http_fields *fields = &request->head.fields;
    struct cookie_url url = url_of(request);
    struct slice value = request->own_cookies;
    if (jar->count)
        TRY(cookie_jar_write(jar, &url, cookie_now(), arena, &value));
    if (!value.size)
        return 0;
    /* The array may be the script's own, which all workers share. */
    TRY(http_fields_copy(fields, fields, arena));
    return http_fields_set(fields, arena, HTTP_COOKIE, value);
}

int response_store_cookies(const struct http_response *response, struct cookie_jar *jar)
{
    const struct http_fields *fields = &response->head->fields;
    struct cookie_url url = url_of(response->request);
    struct slice value;
    for (uint32_t i = 0; (value = http_fields_next(fields, SLICE("Set-Cookie"), &i)).data;)
        TRY(cookie_jar_take(jar, value, &url, cookie_now()));
    return 0;
}
