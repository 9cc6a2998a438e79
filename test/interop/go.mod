// Not a real module. It keeps the Go files that npm packages ship out of ./...
module interop

go 1.26
