package child

// detach does nothing: a process cannot leave its job.
func detach() {}
