package viewer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// The measures of a diagram, in pixels. The template draws boxes of this size.
const (
	boxWidth, boxHeight = 208, 52
	columnGap, rowGap   = 64, 16
	diagramMargin       = 12
	boxLetters          = 25
)

// diagram is a graph laid out in columns, so that every line runs left to right.
type diagram struct {
	Width, Height int
	Boxes         []*box
	Lines         []line
}

// box is a source or an object, or else a lane: the gap through which the lines
// from one box pass a column.
type box struct {
	ID, Name, Detail string
	Source, Focus    bool
	Status           status
	X, Y             int

	inputs []*box
	after  []*box // the boxes and lanes that lead to it, one column to the left
	column int
	lane   bool
}

// Label is as much of the name as fits.
func (b *box) Label() string { return clip(b.Name, boxLetters) }

func (b *box) height() int {
	if b.lane {
		return 0
	}
	return boxHeight
}

func (b *box) middle() int { return b.Y + b.height()/2 }

// line joins two boxes, given by their IDs.
type line struct{ From, To, Path string }

// route is the way of one line: a box, any lanes, and a box.
type route []*box

// newDiagram places boxes, each of which comes after its inputs.
func newDiagram(boxes []*box) diagram {
	d := diagram{Boxes: boxes}
	columns, routes := arrange(boxes)
	for i, column := range columns {
		d.Height = max(d.Height, stack(column))
		d.Width = (i+1)*(boxWidth+columnGap) - columnGap + 2*diagramMargin
	}
	if len(columns) > 1 {
		d.Height = max(d.Height, centreOnReaders(columns[0], columns[1]))
	}
	for _, r := range routes {
		d.Lines = append(d.Lines, line{From: r[0].ID, To: r[len(r)-1].ID, Path: r.path()})
	}
	return d
}

// arrange puts each box one column to the right of its last input.
func arrange(boxes []*box) (columns [][]*box, routes []route) {
	put := func(b *box) {
		if b.column == len(columns) {
			columns = append(columns, nil)
		}
		b.X = diagramMargin + b.column*(boxWidth+columnGap)
		columns[b.column] = append(columns[b.column], b)
	}
	ways := map[*box]route{} // each box, and its lanes so far
	for _, b := range boxes {
		for _, input := range b.inputs {
			b.column = max(b.column, input.column+1)
		}
		for _, input := range b.inputs {
			for input.column+len(ways[input]) < b.column {
				way := ways[input]
				lane := &box{lane: true, column: input.column + len(way), after: []*box{way[len(way)-1]}}
				put(lane)
				ways[input] = append(way, lane)
			}
			way := ways[input][:b.column-input.column]
			b.after = append(b.after, way[len(way)-1])
			routes = append(routes, append(slices.Clone(way), b))
		}
		put(b)
		ways[b] = route{b}
	}
	return columns, routes
}

// stack sets a column's boxes level with what leads to them, as far as there is
// room, and returns the height that the column needs.
func stack(column []*box) int {
	for _, b := range column {
		b.Y = meanMiddle(b.after) - b.height()/2
	}
	return separate(column)
}

// centreOnReaders moves the first column, which has no inputs to follow.
func centreOnReaders(first, second []*box) int {
	readers := map[*box][]*box{}
	for _, b := range second {
		for _, input := range b.after {
			readers[input] = append(readers[input], b)
		}
	}
	for _, b := range first {
		if len(readers[b]) > 0 {
			b.Y = meanMiddle(readers[b]) - b.height()/2
		}
	}
	return separate(first)
}

func meanMiddle(boxes []*box) (sum int) {
	for _, b := range boxes {
		sum += b.middle()
	}
	return sum / max(len(boxes), 1)
}

// separate pushes boxes down until none overlap, and returns the height needed.
func separate(column []*box) int {
	slices.SortStableFunc(column, func(a, b *box) int { return cmp.Compare(a.middle(), b.middle()) })
	free := diagramMargin
	for _, b := range column {
		b.Y = max(b.Y, free)
		free = b.Y + b.height() + rowGap
	}
	return free - rowGap + diagramMargin
}

func (r route) path() string {
	var path strings.Builder
	fmt.Fprintf(&path, "M%d %d", r[0].X+boxWidth, r[0].middle())
	for i, to := range r[1:] {
		bend := to.X - columnGap/2
		fmt.Fprintf(&path, "C%d %d %d %d %d %d", bend, r[i].middle(), bend, to.middle(), to.X, to.middle())
		if to.lane {
			fmt.Fprintf(&path, "h%d", boxWidth)
		}
	}
	return path.String()
}
