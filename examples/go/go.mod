module example.com/rota-example

go 1.19
