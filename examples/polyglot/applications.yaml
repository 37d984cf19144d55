price:  {python: price.py}
label:  {node: label.mjs}
credit: {http: "http://127.0.0.1:8471/check"}
