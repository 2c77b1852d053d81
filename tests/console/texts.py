MARKUP = '<img src=x onerror=alert(1)> & "立方体" `x` </b>'
TOKEN = "a token; with/odd=characters"
