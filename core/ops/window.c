#include "ops/window.h"

gboolean
fb_need_image (FbCall *call)
{
  return fb_need_rank (call, 0, 3, 2 + FB_MAX_SPATIAL, "[N, C] and then 1 to 3 spatial axes");
}

gboolean
fb_read_spatial (FbCall *call, const char *attr, const char *fallback, FbSpatialFlags flags,
                 FbFraction *values)
{
  int count = fb_in (call, 0)->rank - 2;

  if (fallback && !fb_arg (call, attr)->written)
    attr = fallback;

  const FbArg *arg = fb_arg (call, attr);
  if (arg->count != count && arg->count != 1)
    return fb_refuse_attr (call, attr, "Write an entry for each, or one value for all.",
                           "%s has %d entries, but %s, with %d spatial %s.", attr, arg->count,
                           fb_say_input (call, 0), count, count == 1 ? "axis" : "axes");
  for (int i = 0; i < count; i++) {
    FbFraction value = fb_fraction_simplify (arg->list[arg->count == 1 ? 0 : i]);
    gboolean positive = (flags & FB_SPATIAL_POSITIVE) != 0;
    if (value.num < positive)
      return fb_refuse_attr (call, attr, positive ? "Make it larger than 0." : "Make it 0 or more.",
                             "%s is %s, which is too small.", attr,
                             fb_keep (call, fb_fraction_format (value)));
    if (flags & FB_SPATIAL_WHOLE && value.den != 1)
      return fb_refuse_attr (call, attr, "Fractions are for the modes nearest and bilinear.",
                             "%s is %s, but pooling takes whole numbers.", attr,
                             fb_keep (call, fb_fraction_format (value)));
    values[i] = value;
  }
  return TRUE;
}

gboolean
fb_read_spatial_wholes (FbCall *call, const char *attr, const char *fallback, gboolean positive,
                        gint64 *values)
{
  FbFraction fractions[FB_MAX_SPATIAL] = { 0 };

  if (!fb_read_spatial (call, attr, fallback,
                        FB_SPATIAL_WHOLE | (positive ? FB_SPATIAL_POSITIVE : 0), fractions))
    return FALSE;
  for (int i = 0; i < FB_MAX_SPATIAL; i++)
    values[i] = fractions[i].num;
  return TRUE;
}

gboolean
fb_read_conv_window (FbCall *call, FbStencil *window)
{
  return fb_read_spatial_wholes (call, "stride", NULL, TRUE, window->stride)
         && fb_read_spatial_wholes (call, "dilation", NULL, TRUE, window->dilation)
         && fb_read_spatial_wholes (call, "pre_padding", "padding", FALSE, window->pre)
         && fb_read_spatial_wholes (call, "post_padding", "padding", FALSE, window->post);
}
