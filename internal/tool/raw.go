package tool

import (
	"context"
	"reflect"
)

// NewRaw is [New] for a tool that passes on another's result whole, and so needs the call itself.
func NewRaw[In any](spec Spec, run func(context.Context, Call, In) (Result, error)) Tool {
	params := paramsOf(reflect.TypeFor[In]())
	return Tool{
		Spec:   spec,
		Schema: schemaOf(params),
		Run: func(ctx context.Context, call Call) (Result, error) {
			var in In
			if err := decodeArgs(call.Args, params, reflect.ValueOf(&in).Elem()); err != nil {
				return Result{}, err
			}
			return run(ctx, call, in)
		},
	}
}
