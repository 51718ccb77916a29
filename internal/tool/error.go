package tool

import (
	"errors"
	"fmt"
)

// Code classes a failure. Codes are stable: programs may match on them.
type Code string

// The codes that any tool may use. A family may add its own.
const (
	Invalid     Code = "INVALID_ARGUMENT"
	NotFound    Code = "NOT_FOUND"
	Conflict    Code = "CONFLICT"
	Denied      Code = "DENIED"
	Disabled    Code = "DISABLED"
	TooLarge    Code = "TOO_LARGE"
	Unreadable  Code = "UNREADABLE" // content that cannot be turned into text
	RateLimited Code = "RATE_LIMITED"
	Timeout     Code = "TIMEOUT"
	Cancelled   Code = "CANCELLED"
	Unavailable Code = "UNAVAILABLE" // a service that the tool needs failed or is away
	Unknown     Code = "OUTCOME_UNKNOWN"
	Internal    Code = "INTERNAL"
)

// Error is a failure that is safe to show to the caller. Its message says what to do next.
// Any other error is logged, and the caller sees only the id of the call.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Detail  any    `json:"detail"`
	cause   error
}

// Errorf makes an [Error]. As with fmt.Errorf, %w keeps the cause.
func Errorf(code Code, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Code: code, Message: err.Error(), cause: err}
}

// WithDetail returns the error with data for programs attached.
func (e *Error) WithDetail(detail any) *Error {
	detailed := *e
	detailed.Detail = detail
	return &detailed
}

func (e *Error) Error() string { return e.Message }
func (e *Error) Unwrap() error { return e.cause }

// CodeOf returns the code of err: empty for nil, and [Internal] for what is not an [Error].
func CodeOf(err error) Code {
	if err == nil {
		return ""
	}
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded.Code
	}
	return Internal
}
