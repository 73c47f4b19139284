#include "elina_ext.h"

const char *el_status_text(el_status status)
{
    switch (status) {
    case EL_OK:
        return "no error";
    case EL_ERROR_ARGUMENT:
        return "a size, an index, a name or a parameter is out of range";
    case EL_ERROR_NOT_FINITE:
        return "a weight is infinite or NaN";
    case EL_ERROR_MEMORY:
        return "out of memory";
    case EL_ERROR_ENVIRONMENT:
        return "this machine cannot round upward or report overflow, so no bound would be sound";
    case EL_STOPPED:
        return "cancelled, or out of time";
    case EL_EMPTY:
        return "the region holds no point";
    }
    return "unknown status";
}
