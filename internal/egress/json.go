package egress

import "magpie/internal/tool"

// JSON decodes the body into v.
func (r *Response) JSON(v any) error {
	if tool.Unmarshal(r.Body, v) != nil {
		return tool.Errorf(tool.Unavailable,
			"%s did not answer with the JSON that was expected; try again later, or have the owner check the service's address in the settings", r.URL.Host)
	}
	return nil
}
