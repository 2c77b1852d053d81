MARKUP = '<img src=x onerror=alert(1)> & "立方体" `x` </b>'
