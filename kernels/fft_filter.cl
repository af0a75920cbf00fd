// Filters a row of an image's tiles through their two-dimensional spectra, in three launches.
//
// One colour of one tile is a layer of real numbers. Two layers make a plane of complex ones, as its real and imaginary
// parts: the filter is real, so they do not mix. The forward transform leaves the frequencies in bit-reversed order
// and the inverse takes them so, which spares all reordering.
//
// A work-group of GROUP_ITEMS items transforms GROUP_POINTS points in local memory: a few rows, or a few columns side
// by side. Both macros come from the host's options.

// These two are described in Tiling.h.
typedef struct {
    int size, bits, margin;
} Axis;

typedef struct {
    Axis x, y;
    int channels, colours, left, top, first_row, layers, high_pass;
} Piece;

#define FOR_EACH_POINT(i) for (int i = get_local_id(0); i < GROUP_POINTS; i += GROUP_ITEMS)

// One level of butterflies, whose points are `1 << level` apart in lines that are interleaved `1 << spread` deep.
void butterflies(local float2* points, int level, int spread, bool inverse, global const float2* turns) {
    const int distance = 1 << (level + spread);
    for (int pair = get_local_id(0); pair < GROUP_POINTS / 2; pair += GROUP_ITEMS) {
        const int within = pair & (distance - 1);
        const int i = 2 * pair - within;
        const float2 turn = turns[(distance + within) >> spread];
        const float2 a = points[i];
        const float2 b = points[i + distance];
        if (inverse) {
            const float2 turned = (float2)(b.x * turn.x + b.y * turn.y, b.y * turn.x - b.x * turn.y);
            points[i] = a + turned;
            points[i + distance] = a - turned;
        } else {
            const float2 d = a - b;
            points[i] = a + b;
            points[i + distance] = (float2)(d.x * turn.x - d.y * turn.y, d.y * turn.x + d.x * turn.y);
        }
    }
}

void transform(local float2* points, int bits, int spread, bool inverse, global const float2* turns) {
    for (int step = 0; step < bits; ++step) {
        barrier(CLK_LOCAL_MEM_FENCE);
        butterflies(points, inverse ? step : bits - 1 - step, spread, inverse, turns);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

int step_of(Axis axis) {
    return (1 << axis.bits) - 2 * axis.margin;
}

// The pixel that stands for a position in the margin: the image is mirrored at each edge.
int reflect(int position, int size) {
    if (position >= 0 && position < size) return position;
    const int phase = (position < 0 ? -1 - position : position) % (2 * size);
    return phase < size ? phase : 2 * size - 1 - phase;
}

// `x` and `y` count from the tile's corner.
float load_sample(Piece piece, global const uchar* source, int layer, int x, int y) {
    const int column = piece.left + layer / piece.colours * step_of(piece.x) + x - piece.x.margin;
    const int row = piece.top + y - piece.y.margin;
    if (layer >= piece.layers || row >= piece.y.size + piece.y.margin) return 0;
    const int pixel = (reflect(row, piece.y.size) - piece.first_row) * piece.x.size + reflect(column, piece.x.size);
    return source[pixel * piece.channels + layer % piece.colours];
}

// `x` and `y` count from inside the margin. An alpha channel is copied along with the last colour.
void store_sample(Piece piece, global const uchar* source, global uchar* result, int layer, int x, int y, float value) {
    const int column = piece.left + layer / piece.colours * step_of(piece.x) + x;
    if (layer >= piece.layers || column >= piece.x.size || piece.top + y >= piece.y.size) return;
    const int colour = layer % piece.colours;
    const int at = (y * piece.x.size + column) * piece.channels + colour;
    result[at] = convert_uchar_sat_rte(value + (piece.high_pass ? 128 : 0));
    if (colour + 1 == piece.colours && piece.channels > piece.colours) {
        result[at + 1] = source[(piece.top - piece.first_row) * piece.x.size * piece.channels + at + 1];
    }
}

kernel void forward_rows(Piece piece, global const float2* turns, global const uchar* source, global float2* spectra) {
    local float2 points[GROUP_POINTS];
    const int first = get_group_id(0) * GROUP_POINTS;
    const int layer = 2 * (first >> (piece.x.bits + piece.y.bits));
    FOR_EACH_POINT(i) {
        const int x = i & ((1 << piece.x.bits) - 1);
        const int y = (first + i) >> piece.x.bits & ((1 << piece.y.bits) - 1);
        points[i] = (float2)(load_sample(piece, source, layer, x, y), load_sample(piece, source, layer + 1, x, y));
    }
    transform(points, piece.x.bits, 0, false, turns);
    FOR_EACH_POINT(i) spectra[first + i] = points[i];
}

// Completes the spectrum, scales each frequency, and goes back. `gains` has those of the x axis, then of the y axis.
kernel void filter_columns(Piece piece, global const float2* turns, global const float* gains, global float2* spectra) {
    local float2 points[GROUP_POINTS];
    const int width = 1 << piece.x.bits;
    const int columns = GROUP_POINTS >> piece.y.bits;
    const int spread = popcount(columns - 1);
    const int line = get_group_id(0) * columns;
    const int left = line & (width - 1);
    const int first = ((line - left) << piece.y.bits) + left;
    const float scale = 1.0f / (width << piece.y.bits);

    FOR_EACH_POINT(i) points[i] = spectra[first + (i >> spread) * width + (i & (columns - 1))];
    transform(points, piece.y.bits, spread, false, turns);
    FOR_EACH_POINT(i) {
        const float low = gains[left + (i & (columns - 1))] * gains[width + (i >> spread)];
        points[i] *= scale * (piece.high_pass ? 1 - low : low);
    }
    transform(points, piece.y.bits, spread, true, turns);
    FOR_EACH_POINT(i) spectra[first + (i >> spread) * width + (i & (columns - 1))] = points[i];
}

kernel void inverse_rows(Piece piece, global const float2* turns, global const float2* spectra,
                         global const uchar* source, global uchar* result) {
    local float2 points[GROUP_POINTS];
    const int first = get_group_id(0) * GROUP_POINTS;
    const int layer = 2 * (first >> (piece.x.bits + piece.y.bits));
    FOR_EACH_POINT(i) points[i] = spectra[first + i];
    transform(points, piece.x.bits, 0, true, turns);
    FOR_EACH_POINT(i) {
        const int x = (i & ((1 << piece.x.bits) - 1)) - piece.x.margin;
        const int y = ((first + i) >> piece.x.bits & ((1 << piece.y.bits) - 1)) - piece.y.margin;
        if (x >= 0 && x < step_of(piece.x) && y >= 0 && y < step_of(piece.y)) {
            store_sample(piece, source, result, layer, x, y, points[i].x);
            store_sample(piece, source, result, layer + 1, x, y, points[i].y);
        }
    }
}
