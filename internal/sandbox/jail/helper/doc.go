// Package helper is the process inside a jail, and what it says to its owner. It
// builds the jail, starts and reaps the commands, and ends them all when the owner goes.
//
// It takes over in init. Go starts packages by name, each once its imports have
// started, so with no import beyond os this one runs before the heavy ones. Do not
// import fmt or net here: every jail would wait for the rest of the program to start.
package helper
